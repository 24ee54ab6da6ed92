/* A maximum or a minimum that no input wins, because of the constant that it starts from or is
 * padded with.
 *
 * ReLU and clamps let a constant win on purpose, but there it meets one value and is done. A
 * starting value is carried on, from step to step, and beats input after input. */
#include <float.h>
#include <math.h>

#include "blame/producers.h"
#include "blame/rounding.h"

/* How many inputs a constant must beat after it has been carried on. */
enum { MIN_BEATEN = 2 };

/* An input as low as this is a mask, which is meant to lose. */
#define LOWEST_INPUT (-1e8)
/* A constant that weighs less than this share of the element makes no difference to it. */
#define SHARE_OF_WEIGHT 1e-5
#define SHARE_OF_RESULT 1e-3
#define SMALLEST_NORMAL_HALF 0x1p-14

/* A constant that takes part in a maximum or a minimum. Equal ones that meet are merged. */
struct contender {
    uint32_t constant; /* an event */
    uint32_t merged_into;
    uint32_t selection; /* that first chose it in place of an input, or NONE */
    uint32_t first_step;
    uint32_t last_step;
    uint32_t beaten_count;
    uint32_t best_input;
    bool is_maximum;
    bool has_lost;
};

struct contest {
    struct trace *trace;
    const struct meaning *meaning;
    VECTOR(struct contender) contenders;
    uint32_t *holders; /* for each event: the contender whose value it has, or NONE */
};

static uint32_t *holder_slot(const struct contest *contest, uint32_t event) {
    return &contest->holders[event - contest->meaning->element->first_event];
}

static struct contender *contender_in(const struct contest *contest, uint32_t event) {
    uint32_t index = *holder_slot(contest, event);
    if (index == NONE)
        return NULL;

    while (contest->contenders.items[index].merged_into != NONE)
        index = contest->contenders.items[index].merged_into;
    *holder_slot(contest, event) = index;
    return &contest->contenders.items[index];
}

static long double value_of(const struct contest *contest, uint32_t event) {
    return meaning_traced(contest->meaning, event);
}

static bool is_beyond(const struct contest *contest, const struct contender *contender,
                      uint32_t event, uint32_t other) {
    if (contender->is_maximum)
        return value_of(contest, event) > value_of(contest, other);
    return value_of(contest, event) < value_of(contest, other);
}

static void note_win(struct contest *contest, uint32_t step, uint32_t winner, uint32_t loser) {
    struct contender *contender = contender_in(contest, winner);
    struct contender *rival = contender_in(contest, loser);
    bool is_tie = value_of(contest, winner) == value_of(contest, loser);
    if (rival && rival != contender && !(contender && is_tie))
        rival->has_lost = true;
    if (!contender)
        return;

    *holder_slot(contest, step) = *holder_slot(contest, winner);
    contender->first_step = MIN(contender->first_step, step);
    contender->last_step = step;

    if (rival && rival != contender && is_tie) {
        rival->merged_into = *holder_slot(contest, winner);
        contender->has_lost = contender->has_lost || rival->has_lost;
        contender->selection = MIN(contender->selection, rival->selection);
        contender->beaten_count += rival->beaten_count;
        if (rival->best_input != NONE) {
            contender->is_maximum = rival->is_maximum;
            if (contender->best_input == NONE ||
                is_beyond(contest, contender, rival->best_input, contender->best_input))
                contender->best_input = rival->best_input;
        }
        return;
    }
    if (rival || !meaning_varies(contest->meaning, loser))
        return;

    /* An input that equals the constant leaves the result right. */
    if (is_tie)
        contender->has_lost = true;
    contender->is_maximum = value_of(contest, winner) > value_of(contest, loser);
    if (contender->best_input == NONE ||
        is_beyond(contest, contender, loser, contender->best_input))
        contender->best_input = loser;
    if (trace_event(contest->trace, winner)->kind != EVENT_CONSTANT)
        contender->beaten_count++;
}

static void follow_extreme(struct contest *contest, uint32_t step) {
    const struct event *event = trace_event(contest->trace, step);
    if (event->edge_count != 2)
        return;

    uint32_t first = event_source(contest->trace, event, 0);
    uint32_t second = event_source(contest->trace, event, 1);
    if (value_of(contest, step) == value_of(contest, first))
        note_win(contest, step, first, second);
    else
        note_win(contest, step, second, first);
}

/* `x > best ? x : best` is a maximum too. False if a selection isn't of the values that it
 * compared.
 */
static bool follow_comparing_selection(struct contest *contest, uint32_t step) {
    const struct trace *trace = contest->trace;
    uint32_t chosen = event_source(trace, trace_event(trace, step), 0);
    const struct event *test = operand_of(trace, trace_event(trace, step), 1);
    if (test->kind != EVENT_COMPARE || test->edge_count != 2)
        return false;

    for (uint32_t n = 0; n < 2; n++) {
        uint32_t compared = event_source(trace, test, n);

        /* Each use of a literal is an event of its own. */
        bool are_one_literal = trace_event(trace, compared)->kind == EVENT_CONSTANT &&
                               trace_event(trace, chosen)->kind == EVENT_CONSTANT &&
                               value_of(contest, compared) == value_of(contest, chosen);
        if (compared == chosen || are_one_literal) {
            note_win(contest, step, chosen, event_source(trace, test, 1 - n));
            return true;
        }
    }
    return false;
}

/* Where only the index of a maximum is wanted, the slice has its last comparison but not its last
 * value. */
static void follow_comparison(struct contest *contest, const struct event *event) {
    for (uint32_t n = 0; n < 2 && event->edge_count == 2; n++) {
        uint32_t held = event_source(contest->trace, event, n);
        uint32_t other = event_source(contest->trace, event, 1 - n);
        struct contender *contender = contender_in(contest, held);
        if (contender && contender->best_input != NONE && meaning_varies(contest->meaning, other) &&
            is_beyond(contest, contender, other, held))
            contender->has_lost = true;
    }
}

static void follow_event(struct contest *contest, uint32_t index) {
    const struct event *event = trace_event(contest->trace, index);
    uint32_t source = event_passed_on(contest->trace, event);
    bool is_selection = source != NONE && event->kind != EVENT_OTHER && event->edge_count == 2;

    if (event->kind == EVENT_CONSTANT) {
        *holder_slot(contest, index) = (uint32_t)contest->contenders.count;
        PUSH(contest->trace->pool, contest->contenders,
             {.constant = index,
              .merged_into = NONE,
              .selection = NONE,
              .first_step = NONE,
              .best_input = NONE});
    } else if (event->kind == EVENT_EXTREME) {
        follow_extreme(contest, index);
    } else if (event->kind == EVENT_COMPARE) {
        follow_comparison(contest, event);
    } else if (source != NONE && !(is_selection && follow_comparing_selection(contest, index))) {
        *holder_slot(contest, index) = *holder_slot(contest, source);
        struct contender *contender = contender_in(contest, index);
        if (contender && is_selection && contender->first_step == NONE)
            contender->selection = MIN(contender->selection, index);
    }
}

/* FLT_MIN is taken for the lowest float, and a negative number for one that is low enough. Any
 * other constant is a limit that was meant, such as the least scale of a quantiser. */
static bool is_meant_to_lose(const struct contender *contender, long double value) {
    if (value == 0 || value == FLT_MIN || value == DBL_MIN || value == SMALLEST_NORMAL_HALF)
        return true;
    return contender->is_maximum && value < 0;
}

/* A softmax comes to the same whatever is subtracted, until its exponentials underflow. */
static bool is_harmless(const struct contest *contest, const struct contender *contender) {
    const struct meaning *meaning = contest->meaning;
    const struct element *element = meaning->element;
    long double error = fabsl(meaning_traced(meaning, element->root) - meaning->value);
    if (!(error <= SHARE_OF_RESULT * fabsl(meaning->value)) ||
        rounding_vanished_sum(meaning) != NONE)
        return false;

    /* Far enough above every input, it leaves nothing of any of them, even in exact arithmetic. */
    long double lead =
        fabsl(value_of(contest, contender->last_step) - value_of(contest, contender->best_input));
    if (meaning->value == 0 && lead > -logl(FLT_MIN))
        return false;

    if (fabs(meaning_weight(meaning, contender->last_step)) >
        SHARE_OF_WEIGHT * fmaxl(fabsl(meaning->value), 1))
        return false;

    /* What only decides a comparison has no weight either, but may matter. */
    for (uint32_t i = contender->last_step + 1; i < element->end_event; i++) {
        const struct event *event = trace_event(contest->trace, i);
        for (uint32_t n = 0; event->kind == EVENT_COMPARE && n < event->edge_count; n++)
            if (contender_in(contest, event_source(contest->trace, event, n)) == contender)
                return false;
    }
    return true;
}

static bool wins_wrongly(const struct contest *contest, const struct contender *contender) {
    if (contender->merged_into != NONE || contender->has_lost ||
        contender->beaten_count < MIN_BEATEN)
        return false;

    long double best = value_of(contest, contender->best_input);
    return isfinite(best) && best > LOWEST_INPUT &&
           is_meant_to_lose(contender, value_of(contest, contender->last_step)) &&
           !is_harmless(contest, contender);
}

static void report(struct contest *contest, uint32_t element, const struct contender *contender) {
    struct trace *trace = contest->trace;
    const struct event *constant = trace_event(trace, contender->constant);
    const struct event *step = trace_event(trace, contender->first_step);

    struct finding finding = {
        .kind = FINDING_STARTING_VALUE,
        .launch = step->launch,
        .element = element,
        .facts.starting_value =
            {
                .is_maximum = contender->is_maximum,
                .constant = facts_value(trace_event(trace, contender->last_step)),
                .best_input = facts_value(trace_event(trace, contender->best_input)),
            },
    };

    /* An optimiser leaves no instruction for `best = 0`, and gives the constant the line of the
     * code that follows. Padding keeps its line. */
    uint32_t input_site = trace_event(trace, event_maker(trace, contender->best_input))->site;
    bool stands_for_input = trace_same_line(trace, constant->site, input_site) &&
                            !trace_same_line(trace, constant->site, step->site);
    if (stands_for_input || contender->selection != NONE)
        finding.confidence = CONFIDENCE_LIKELY;
    if (contender->selection != NONE) {
        finding_add_place(trace, &finding, trace_event(trace, contender->selection)->site,
                          "selection that pads it");
    }
    finding_add_place(trace, &finding, constant->site, "start");
    finding_add_place(trace, &finding, step->site, "comparison");
    trace_add_finding(trace, finding);
}

static bool has_comparison(const struct trace *trace, const struct element *element) {
    for (uint32_t i = element->first_event; i < element->end_event; i++) {
        enum event_kind kind = trace_event(trace, i)->kind;
        if (kind == EVENT_EXTREME || kind == EVENT_COMPARE)
            return true;
    }
    return false;
}

void blame_winning_constant(struct trace *trace, uint32_t element, const struct meaning *meaning) {
    const struct element *traced = meaning->element;
    if (!has_comparison(trace, traced))
        return;

    struct contest contest = {
        .trace = trace,
        .meaning = meaning,
        .holders = pool_indices(trace->pool, traced->end_event - traced->first_event),
    };
    for (uint32_t i = traced->first_event; i < traced->end_event; i++)
        follow_event(&contest, i);

    EACH(contender, contest.contenders) {
        if (wins_wrongly(&contest, contender)) {
            report(&contest, element, contender);
            return;
        }
    }
}
