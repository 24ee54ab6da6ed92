/* Barriers in shared memory. A block runs on one thread, so they need no atomics; and asynchronous
 * copies are made at once, so one's arrival is never put off. */
#include <string.h>

#include "executor/machine.h"

struct mbarrier {
    uint64_t pending : 20, expected : 20, bytes : 23, phase : 1;
};

static void count_down(struct mbarrier *barrier, uint64_t count, uint64_t bytes) {
    barrier->bytes = (barrier->bytes - bytes) & 0x7fffff;
    barrier->pending = (barrier->pending - count) & 0xfffff;
    if (!barrier->pending && !barrier->bytes) {
        barrier->pending = barrier->expected;
        barrier->phase = !barrier->phase;
    }
}

static uint64_t signal(const struct ptx_instruction *instruction, struct mbarrier *barrier,
                       uint64_t operand) {
    bool expects = ptx_has(instruction, MOD_EXPECT_TX);
    uint64_t before;
    memcpy(&before, barrier, sizeof before);
    switch (instruction->opcode) {
    case OP_MBARRIER_INIT:
        *barrier = (struct mbarrier){operand & 0xfffff, operand & 0xfffff, 0, 0};
        break;
    case OP_MBARRIER_DROP:
        barrier->expected =
            (barrier->expected - (expects ? 1 : operand)) & 0xfffff; /* fall through */
    case OP_MBARRIER_ARRIVE:
        count_down(barrier, expects ? 1 : operand, expects ? 0 - operand : 0);
        break;
    case OP_MBARRIER_EXPECT:
    case OP_MBARRIER_COMPLETE:
        count_down(barrier, 0, instruction->opcode == OP_MBARRIER_EXPECT ? 0 - operand : operand);
        break;
    case OP_COPY_ARRIVE: count_down(barrier, ptx_has(instruction, MOD_NOINC), 0); break;
    case OP_MBARRIER_TEST:
    case OP_MBARRIER_TRY:
        return barrier->phase != (ptx_has(instruction, MOD_PARITY) ? operand & 1 : operand >> 63);
    default: break;
    }
    return before;
}

void run_mbarrier(struct warp *warp, const struct op *op, uint32_t lanes) {
    bool waits =
        op->instruction->opcode == OP_MBARRIER_TEST || op->instruction->opcode == OP_MBARRIER_TRY;
    char *at[WARP_SIZE];
    if (!access_locate(warp, op, lanes, at))
        return;
    EACH_LANE(lane, lanes) {
        uint64_t result = signal(op->instruction, (void *)at[lane], row_get(warp, op->in[1], lane));
        row_set(warp, op->result, lane, result);
        warp->is_waiting |= waits && !result;
    }
}
