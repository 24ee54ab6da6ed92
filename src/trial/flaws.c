#include "trial/flaws.h"

#include <math.h>
#include <stdlib.h>

#define COST_OF_LUCK 5.0
#define COST_OF_UNUSED_NAME 2.0
#define COST_OF_IDLE_LINE 1.0
#define COST_OF_IDLE_CODE 5.0 /* however many lines it has */

enum { MAX_EXPRESSION_DEPTH = 8, MAX_DROPPED = 64, HASHED_VALUES = 1 << 18 };

double flaws_doubt(const struct flaws *flaws) {
    double cost = fmin(COST_OF_IDLE_LINE * flaws->idle_lines, COST_OF_IDLE_CODE);
    if (flaws->leaves_name_unused)
        cost += COST_OF_UNUSED_NAME;
    return cost + COST_OF_LUCK * (flaws->fails_on_other_inputs + flaws->spoils_other_output +
                                  flaws->is_unexamined);
}

double flaws_cost(const struct flaws *flaws) {
    return flaws_doubt(flaws) + (flaws->overflows ? COST_OF_LUCK : 0);
}

static void note_values(void *context, uint32_t site, uint32_t lanes,
                        const uint64_t results[WARP_SIZE]) {
    const struct activity *activity = context;
    const struct survey *survey = activity->survey;
    activity->has_run[survey->facts.block_of[site]] = true;

    const struct ptx_instruction *instruction = survey_site(survey, site);
    if (!survey_is_users(survey, site) || !instruction->operand_count ||
        ptx_role(instruction, 0) != 'd')
        return;

    const struct register_survey *result = survey_register(survey, &instruction->operands[0]);
    if (!result || result->class == CLASS_OTHER)
        return;
    EACH_LANE(lane, lanes) {
        uint64_t value = bits_truncate(results[lane], type_size(result->type));
        activity->value_counts[hash_mix(site + 1, value) % HASHED_VALUES]++;
    }
}

struct activity *flaws_observe(struct pool *pool, struct sandbox *sandbox,
                               const struct change *change) {
    struct activity *activities = NEW(pool, struct activity, sandbox->subjects.count);
    for (size_t i = 0; i < sandbox->subjects.count; i++) {
        const struct subject *subject = sandbox->subjects.items[i];
        activities[i] = (struct activity){
            .survey = &subject->survey,
            .has_run = NEW(pool, bool, subject->survey.facts.blocks.count),
            .value_counts = NEW(pool, int32_t, HASHED_VALUES),
        };
        patch_observe(subject->patched, note_values, &activities[i]);
    }

    change_run(sandbox, change, (block_list){0});
    EACH(subject, sandbox->subjects)
        patch_clear((*subject)->patched);
    return activities;
}

static bool is_edited(const struct change *change, const struct subject *subject, uint32_t site) {
    EACH(edit, change->edits)
        if (change->subject == subject && !edit_is_of_launch(edit) && edit->site == site)
            return true;
    return false;
}

/* Jumps and moves are the compiler's, and so say nothing of what the programmer wanted done. */
static bool does_work(const struct ptx_instruction *instruction) {
    return ptx_is_instruction(instruction) && instruction->opcode != OP_BRA &&
           instruction->opcode != OP_MOV && instruction->opcode != OP_RET;
}

static uint32_t count_idle_lines(const struct activity *activity, const struct subject *subject,
                                 const struct change *change) {
    const struct survey *survey = activity->survey;
    uint32_t count = 0;

    for (uint32_t first = 0; first < survey->kernel->code.count; first++) {
        if (!survey_is_users(survey, first) || survey->sites[first].first_on_line != first)
            continue;

        /* The observer isn't told of an edited site. */
        bool has_work = false;
        bool is_idle = true;
        for (uint32_t site = first; site != NONE; site = survey->sites[site].next_on_line) {
            has_work |= does_work(survey_site(survey, site));
            if (activity->has_run[survey->facts.block_of[site]] || is_edited(change, subject, site))
                is_idle = false;
        }
        count += has_work && is_idle;
    }
    return count;
}

/* The uses of variables that a change takes away, each as the variable's original. */
struct dropped_uses {
    const struct survey *survey;
    const struct change *change;
    uint32_t variables[MAX_DROPPED];
    size_t count;
    bool has_load;
};

static bool is_among_terms(const struct dropped_uses *dropped, const struct ptx_operand *operand) {
    EACH(edit, dropped->change->edits)
        for (unsigned i = 0; i < MAX_TERMS; i++)
            if (edit->expression.terms[i].kind == OPERAND_REGISTER &&
                survey_same_value(dropped->survey, &edit->expression.terms[i], operand))
                return true;
    return false;
}

static void drop_sources(struct dropped_uses *dropped, const struct ptx_instruction *instruction,
                         int depth);

/* A temporary takes its whole expression with it. */
static void drop_operand(struct dropped_uses *dropped, const struct ptx_operand *operand,
                         int depth) {
    const struct register_survey *reg = survey_register(dropped->survey, operand);
    if (!reg || is_among_terms(dropped, operand))
        return;

    if (!reg->is_variable && depth < MAX_EXPRESSION_DEPTH)
        drop_sources(dropped, survey_definition(dropped->survey, operand), depth + 1);
    else if (reg->is_variable && dropped->count < MAX_DROPPED)
        dropped->variables[dropped->count++] = reg->original;
}

static void drop_sources(struct dropped_uses *dropped, const struct ptx_instruction *instruction,
                         int depth) {
    if (ptx_is_access(instruction) && !survey_is_in_frame(dropped->survey, instruction))
        dropped->has_load = true;

    for (uint32_t i = 0; i < instruction->operand_count; i++)
        if (ptx_role(instruction, i) == 's')
            drop_operand(dropped, &instruction->operands[i], depth);
}

static struct dropped_uses find_dropped_uses(const struct change *change) {
    if (!change->subject || !change->subject->survey.is_debug)
        return (struct dropped_uses){0};

    const struct survey *survey = &change->subject->survey;
    struct dropped_uses dropped = {.survey = survey, .change = change};
    EACH(edit, change->edits) {
        if (edit->kind != EDIT_OPERAND || expression_uses_old(&edit->expression) ||
            edit->condition.relation)
            continue;

        const struct ptx_instruction *instruction = survey_site(survey, edit->site);
        if (ptx_role(instruction, edit->index) == 'd')
            drop_sources(&dropped, instruction, 0);
        else
            drop_operand(&dropped, &instruction->operands[edit->index], 0);
    }
    return dropped;
}

static bool leaves_name_unused(const struct dropped_uses *dropped) {
    for (size_t i = 0; i < dropped->count; i++) {
        uint32_t uses = 0;
        for (size_t j = 0; j < dropped->count; j++)
            uses += dropped->variables[j] == dropped->variables[i];
        if (uses == dropped->survey->registers[dropped->variables[i]].read_count)
            return true;
    }
    return false;
}

void flaws_find(struct sandbox *sandbox, const struct change *change, const struct activity *usual,
                struct flaws *flaws) {
    struct pool scratch = {0};
    const struct activity *activities = flaws_observe(&scratch, sandbox, change);
    double changed = 0;
    double all = 1;

    for (size_t i = 0; i < sandbox->subjects.count; i++) {
        const struct subject *subject = sandbox->subjects.items[i];
        bool was_run = subject->first_launch >= change_first_launch(change);
        if (was_run && subject->survey.is_debug)
            flaws->idle_lines += count_idle_lines(&activities[i], subject, change);

        for (size_t n = 0; n < HASHED_VALUES; n++) {
            all += 2.0 * usual[i].value_counts[n];
            if (was_run)
                changed += abs(activities[i].value_counts[n] - usual[i].value_counts[n]);
        }
    }

    flaws->disturbance = changed / all;

    struct dropped_uses dropped = find_dropped_uses(change);
    flaws->leaves_name_unused = leaves_name_unused(&dropped);
    flaws->drops_input = dropped.has_load;
    pool_release(&scratch);
}
