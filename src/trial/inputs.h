/* Gives two sandboxes the same inputs, and other ones than the program's. Each takes effect at the
 * next baseline. */
#ifndef TRIAL_INPUTS_H
#define TRIAL_INPUTS_H

#include "trial/target.h"

/* Copies each declared input of one to the input of the other that has its data, or else its
 * name and shape. False if one of floats has no such counterpart. */
bool inputs_copy(const struct sandbox *from, struct sandbox *to);

/* Whether there are inputs of floats, and each has so few distinct values, such as only ones, that
 * many a wrong kernel would give the right output. */
bool inputs_are_plain(const struct sandbox *sandbox);
/* The same, or else one input holds a single number, so that any index into it would do. */
bool inputs_may_hide_faults(const struct sandbox *sandbox);

/* False unless a tensor is one of those that the next function changes. */
bool inputs_open_varied(const struct sandbox *sandbox, const struct tensor *tensor,
                        struct tensor_view *view);

/* Scales each declared input of floats, value by value, by a factor near `gain`. Signs, zeros and
 * infinities stay, and with them any mask. */
void inputs_vary(struct sandbox *sandbox, uint64_t seed, double gain);

#endif
