/* The line to fix, where two kernels make different results of the same inputs. */
#include "blame/producers.h"

/* Follows a chain of maxima or minima back to the operand that won them all. */
static const struct event *find_winner(const struct trace *trace, const struct event *event) {
    while (event->kind == EVENT_EXTREME) {
        const struct event *winner = NULL;
        for (uint32_t i = 0; i < event->edge_count; i++) {
            uint32_t source = event_maker(trace, event_source(trace, event, i));
            if (trace_event(trace, source)->bits == event->bits)
                winner = trace_event(trace, source);
        }

        if (!winner)
            break;
        event = winner;
    }
    return event;
}

/* A maximum or minimum that is still the constant that it started from is blamed where that is set.
 */
static void blame_starting_value(struct trace *trace, struct finding *finding,
                                 const struct event *extreme) {
    const struct event *winner = find_winner(trace, extreme);
    if (winner->kind != EVENT_CONSTANT)
        return;

    finding->facts.different_value.is_stuck = true;
    finding->facts.different_value.starting_value = facts_value(winner);
    struct place place = {winner->site, "starting value"};
    finding_insert_place(trace, finding, 0, place);
}

/* The tests on data that may have chosen a result, the last first. One whose operands are equal
 * comes before all, since kernels often disagree on a tie. */
static void add_choosing_tests(struct trace *trace, const struct comparison *comparison,
                               struct finding *finding) {
    const struct element *element = comparison_element(comparison);
    for (int wants_tie = 1; wants_tie >= 0; wants_tie--) {
        for (uint32_t i = element->root; i-- > element->first_event;) {
            const struct event *event = trace_event(trace, i);
            if (event->kind != EVENT_COMPARE || event->edge_count < 2 ||
                !meaning_varies(comparison->bad_meaning, i))
                continue;
            if (!wants_tie ||
                operand_of(trace, event, 0)->bits == operand_of(trace, event, 1)->bits)
                finding_add_place(trace, finding, event->site, "test");
        }

        for (size_t i = trace->decisions.count; wants_tie && i--;) {
            const struct decision *decision = &trace->decisions.items[i];
            if (decision->kind == DECISION_ON_DATA && blame_slice_has_decision(decision, element))
                finding_add_place(trace, finding, decision->site, "test");
        }
    }
}

/* Whether the result is a copy of a constant, an index or a count, and no function of the inputs.
 */
static bool is_chosen(const struct comparison *comparison) {
    const struct event *difference = trace_event(comparison->bad, comparison->first_difference);
    return !comparison_has_weights(comparison) && !type_is_float(difference->type) &&
           !text_starts_with(comparison->bad->sites.items[difference->site].op, "cvt");
}

void blame_different_value(struct trace *trace, const struct comparison *comparison) {
    uint32_t root = comparison_element(comparison)->root;
    const struct event *event = trace_event(trace, MIN(comparison->first_difference, root));
    const struct event *result = trace_event(trace, root);
    const struct event *wanted =
        trace_event(comparison->good, comparison_good_element(comparison)->root);

    struct finding *finding = blame_add_finding(trace, comparison, FINDING_DIFFERENT_VALUE);
    finding->facts.different_value = (struct different_value_facts){
        .result = facts_value(result),
        .wanted_result = facts_value(wanted),
        .value = facts_value(event),
        .op = trace->sites.items[event->site].op,
        .operands = facts_operands(trace, event),
        .launch = event->launch,
        .thread = facts_thread(event),
        .is_hidden = comparison->is_hidden,
        .intermediate = comparison->intermediate,
    };

    if (comparison->constant.event != NONE) {
        finding->facts.different_value.constant = blame_constant(trace, comparison, finding);
        return;
    }
    if (comparison_is_with_function(comparison)) {
        finding->facts.different_value.lacks_steps = true;
        finding->facts.different_value.heaviest = facts_terms(comparison, comparison->got).heaviest;
    }
    if (comparison->intermediate || comparison_is_with_function(comparison)) {
        finding_add_place(trace, finding, result->site, "store");
        return;
    }

    if (comparison->first_difference != NONE && is_chosen(comparison))
        add_choosing_tests(trace, comparison, finding);
    finding->facts.different_value.is_chosen = finding->place_count > 0;

    finding_add_place(trace, finding, event->site, "first different value");
    finding_add_place(trace, finding, result->site, "store");
    if (event->kind == EVENT_EXTREME)
        blame_starting_value(trace, finding, event);
}
