/* Looks up what a trace kept about an event, and copies it into the facts of a finding. */
#include <math.h>

#include "blame/producers.h"

enum { MAX_GROUPS_IN_FINDING = 3 };

struct finding *blame_add_finding(struct trace *trace, const struct comparison *comparison,
                                  enum finding_kind kind) {
    struct finding finding = {
        .kind = kind,
        .launch = comparison_element(comparison)->launch,
        .element = comparison->element,
    };
    return trace_add_finding(trace, finding);
}

struct sample_formula blame_find_formula(const struct trace *trace, const struct event *access) {
    EACH(formula, trace->formulas) {
        const struct event *sample = trace_event(trace, formula->event);
        bool is_alike = sample->kind == access->kind && sample->tensor == access->tensor;
        if (!is_alike || formula_gathered_index(formula) ||
            !trace_same_line(trace, sample->site, access->site))
            continue;

        return (struct sample_formula){
            .expression = formula->text,
            .tensor = trace->tensors.items[sample->tensor],
            .position = event_position(trace, sample),
        };
    }
    return (struct sample_formula){0};
}

void blame_add_launch(struct trace *trace, struct finding *finding, uint32_t number) {
    const struct trace_launch *launch = trace_launch(trace, number);
    finding_add_place(trace, finding, launch ? launch->site : NONE, "launch");
}

bool blame_slice_has_decision(const struct decision *decision, const struct element *element) {
    return decision->event >= element->first_event && decision->event < element->end_event;
}

const struct decision *blame_find_decision(const struct trace *trace, const struct element *element,
                                           enum decision_kind kind, uint32_t site) {
    EACH(decision, trace->decisions) {
        if (decision->kind != kind || !blame_slice_has_decision(decision, element))
            continue;

        if (site == NONE || trace_same_line(trace, trace_event(trace, decision->event)->site, site))
            return decision;
    }
    return NULL;
}

const char *blame_known_test(const struct decision *decision) {
    if (!decision || !*decision->test)
        return NULL;
    return decision->test;
}

struct typed_value facts_value(const struct event *event) {
    return (struct typed_value){event->type, event->bits};
}

struct thread_id facts_thread(const struct event *event) {
    return (struct thread_id){.block = event->block, .thread = event->thread};
}

struct operand_values facts_operands(const struct trace *trace, const struct event *event) {
    struct operand_values operands = {.count = MIN(event->edge_count, MAX_OPERANDS_KEPT)};
    for (uint32_t i = 0; i < operands.count; i++)
        operands.values[i] = facts_value(operand_of(trace, event, i));
    return operands;
}

struct product_summary facts_products(struct pool *pool, products list) {
    return products_summarise(pool, list, MAX_GROUPS_IN_FINDING);
}

static struct weight_sample find_heaviest(const struct comparison *comparison, products list) {
    struct factor_counts listed = products_count_factors(comparison->bad->pool, list);
    struct weight_sample sample = {0};

    EACH(input, comparison->inputs) {
        struct factor factor = {.tensor = input->tensor, .position = input->position};
        double error = fabs(input->bad.weight - input->good.weight);
        if (error > fabs(sample.weight - sample.wanted_weight) && factor_count(&listed, &factor))
            sample = (struct weight_sample){
                .is_known = true,
                .tensor = *input->tensor,
                .position = input->position,
                .weight = input->bad.weight,
                .wanted_weight = input->good.weight,
            };
    }
    return sample;
}

struct term_set_facts facts_terms(const struct comparison *comparison, products list) {
    struct term_set_facts facts = {
        .are_inputs = comparison->is_by_inputs,
        .products = facts_products(comparison->bad->pool, list),
    };
    if (comparison->is_by_inputs)
        facts.heaviest = find_heaviest(comparison, list);
    return facts;
}

struct constant_facts blame_constant(struct trace *trace, const struct comparison *comparison,
                                     struct finding *finding) {
    const struct wrong_constant *constant = &comparison->constant;
    const struct event *maker = trace_event(trace, event_maker(trace, constant->event));
    const struct event *origin = trace_event(trace, constant->origin);
    struct constant_facts facts = {
        .is_known = true,
        .value = (double)meaning_exact(comparison->bad_meaning, constant->event),
        .wanted = constant->wanted,
    };

    facts.is_derived = origin != maker;
    if (origin->kind == EVENT_ARGUMENT) {
        facts.argument = origin->note;
        blame_add_launch(trace, finding, origin->launch);
    } else {
        finding_add_place(trace, finding, origin->site,
                          facts.is_derived ? "first different value" : "constant");
    }
    if (maker->kind != EVENT_ARGUMENT)
        finding_add_place(trace, finding, maker->site, "constant");

    const uint32_t *users = slice_find_users(trace, comparison_element(comparison), NULL);
    uint32_t user = users[constant->event - comparison_element(comparison)->first_event];
    finding_add_place(trace, finding, trace_event(trace, user)->site, "use of it");
    return facts;
}
