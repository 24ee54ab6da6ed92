/* What the command wants from a run that repeats the program: the evidence for a launch that
 * failed, or the making of values that a slice took from earlier launches. */
#ifndef SESSION_ERRAND_H
#define SESSION_ERRAND_H

#include "model/tensor.h"

/* A value, and the launches among which its last writer is. */
struct errand_value {
    struct tensor tensor; /* its name is below, and its allocation says where it is */
    char name[64];
    int64_t offset;
    uint32_t first_launch, end_launch;
};

struct errand {
    uint32_t process;                  /* the ordinal of its journal */
    uint32_t first_launch, end_launch; /* the program is ended after these */
    double timeout;
    bool is_deadlocked;   /* so a watch pass would leave the device of no use for a record pass */
    uint64_t value_count; /* with none, the errand is to find the failure */
    struct errand_value values[];
};

#endif
