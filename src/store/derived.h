/* What a trace's file holds for the views alone. It is worked out from the rest as the file is
 * written, and never read back. */
#ifndef STORE_DERIVED_H
#define STORE_DERIVED_H

#include "store/writer.h"

/* Inserts the values that follow a row's own. tables.c names their columns. */
typedef void derive_function(struct writer *writer, const void *row);
derive_function derive_argument;
derive_function derive_tensor;
derive_function derive_element;
derive_function derive_family;
derive_function derive_number;
derive_function derive_label;
derive_function derive_reference_weight;

/* Inserts an element's rows of tt_steps and tt_terms. */
void derive_sum(struct writer *writer, uint32_t element);
/* Inserts its rows of tt_exact and tt_weights. */
void derive_meaning(struct writer *writer, uint32_t element);

#endif
