/* What would have killed the context: a wild or misaligned access, a trap, or a failed assert(). */
#include "check/checks.h"

static struct moment find_fault(const struct inquiry *inquiry) {
    const struct history *history = inquiry->history;
    struct moment found = NO_MOMENT;
    for (uint32_t record = 0; record < history->log->records.count; record++) {
        EACH_LANE(lane, history->stopped[record]) {
            struct moment moment = {record, history_stop_site(history, record, lane), lane};
            if (moment.site >= history->kernel->code.count)
                continue;
            if (history_block(history, moment) == inquiry->watch->fault_block &&
                history_thread(history, moment) == inquiry->watch->fault_thread)
                return moment;
            found = moment_exists(found) ? found : moment;
        }
    }
    return found;
}

/* An access through just one argument, which points into no allocation, is the launch's fault. */
static void blame_argument(struct inquiry *inquiry, struct finding *finding, struct moment fault) {
    const struct objects *objects = &inquiry->evidence->objects;
    uint32_t argument = inquiry_argument(inquiry, fault);
    if (argument == NONE)
        return;
    uint64_t pointer = launch_word(objects->launch, argument);
    if (regions_find_pointer(objects->regions, pointer))
        return;
    finding->message =
        pool_format(inquiry->trace->pool, "%s; the launch passes %s for %s", finding->message,
                    pointer ? "the host's memory, or memory that was freed," : "a null pointer",
                    objects_argument_name(objects, argument));
    finding_insert_place(inquiry->trace, finding, 0, (struct place){inquiry->call_site, "launch"});
}

static struct finding *report_access(struct inquiry *inquiry, struct moment fault,
                                     const char *who) {
    struct pool *pool = inquiry->trace->pool;
    const struct ptx_instruction *instruction = history_instruction(inquiry->history, fault);
    struct access access = history_access(inquiry->history, fault);
    const char *verb = ptx_effect(instruction) == EFFECT_LOAD ? "reads" : "writes",
               *what = inquiry_access_text(inquiry, fault);
    unsigned size = ptx_access_size(instruction);
    bool is_misaligned = access.address % size, is_global = access.space == SPACE_GLOBAL;
    const char *message =
        is_misaligned ? pool_format(pool,
                                    "%s %s %u bytes at %s, and the address 0x%" PRIx64
                                    " is not a multiple of %u",
                                    who, verb, size, what, access.address, size)
        : is_global   ? pool_format(pool,
                                    "%s %s %s, and the address 0x%" PRIx64
                                    " is illegal: it is in no allocation",
                                    who, verb, what, access.address)
                    : pool_format(pool, "%s %s %s, which is outside the %s memory that it has", who,
                                  verb, what, ptx_space_name(access.space));
    struct formula formula = inquiry_formula(inquiry, fault);
    report_wrap(inquiry, fault, formula);
    struct finding *finding = inquiry_report(inquiry,
                                             is_misaligned ? "misaligned-address"
                                             : is_global   ? "illegal-address"
                                                           : "out-of-bounds",
                                             WEIGHT_CRASH, NONE, message);
    finding->detail = formula.text;
    inquiry_place(inquiry, finding, fault, "access");
    inquiry_place(inquiry, finding, formula.loaded, "load of the index");
    blame_dynamic_shared(inquiry, finding, fault);
    if (!blame_free(inquiry, finding, fault))
        blame_argument(inquiry, finding, fault);
    return finding;
}

static struct finding *report_trap(struct inquiry *inquiry, struct moment fault, const char *who) {
    struct pool *pool = inquiry->trace->pool;
    bool is_trap = history_instruction(inquiry->history, fault)->opcode == OP_TRAP;
    struct finding *finding =
        inquiry_report(inquiry, is_trap ? "trap" : "failed-assert", WEIGHT_ASSERTION, NONE,
                       pool_format(pool, "%s %s, which ends the launch", who,
                                   is_trap ? "runs a trap" : "fails an assert()"));
    struct moment branch = decision_that_led_to(inquiry->history, fault);
    const char *test = "";
    inquiry_place(inquiry, finding, fault, is_trap ? "trap" : "assert");
    if (moment_exists(branch))
        inquiry_place(inquiry, finding, decision_test(inquiry->history, branch, &test), "test");
    finding->detail = *test ? pool_format(pool, "the compiled test was: %s", test) : NULL;
    return finding;
}

void check_faults(struct inquiry *inquiry) {
    struct trace *trace = inquiry->trace;
    const struct pass_result *watch = inquiry->watch;
    struct moment fault = find_fault(inquiry);
    uint32_t launch = inquiry->history->launch->number;
    struct finding *finding;
    if (moment_exists(fault)) {
        const char *who =
            pool_format(trace->pool, "in %.120s, %s", trace_launch(trace, launch)->kernel,
                        inquiry_thread_text(inquiry, fault));
        finding = ptx_is_access(history_instruction(inquiry->history, fault))
                      ? report_access(inquiry, fault, who)
                      : report_trap(inquiry, fault, who);
    } else if (watch->fault_count && watch->fault_site < inquiry->history->kernel->code.count) {
        finding = inquiry_report(
            inquiry, "crash", WEIGHT_CRASH, NONE,
            pool_format(trace->pool,
                        "%s crashed here (address 0x%" PRIx64
                        ") in one replay but not the next, which suggests a race",
                        trace_thread_text(trace, launch, watch->fault_block, watch->fault_thread),
                        watch->fault_address));
        finding_add_place(trace, finding, evidence_site(inquiry->evidence, watch->fault_site),
                          "crash");
    } else {
        return;
    }
    if (watch->fault_count > 1)
        finding->message = pool_format(trace->pool, "%s (%" PRIu64 " threads do so in all)",
                                       finding->message, watch->fault_count);
    finding_add_place(trace, finding, inquiry->call_site, "launch");
}
