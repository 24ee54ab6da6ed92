/* Each success is a vote for its line, which weighs as much as its change is likely. So a line wins
 * by one natural repair over several contrived ones elsewhere. */
#include "trial/choose.h"

#include <math.h>
#include <stdlib.h>

#include "trial/inputs.h"
#include "trial/python.h"

/* In bits. */
#define PENALTY_FOR_ERROR 4.0 /* for a repair that is only nearly right */
#define PENALTY_FOR_OVERLAP 3.0
#define PENALTY_FOR_DISTURBANCE 1.5 /* for each doubling of it, past what is plausible */
#define NO_DISTURBANCE 1e-3
#define PLAUSIBLE_DISTURBANCE 2.0 /* times the least that any repair causes */
#define ERROR_RATIO 10.0

/* Among thousands of changes, some bring the output nearer by luck. So one that only does that must
 * have much to show before it displaces a line that the trace's own evidence chose. */
#define LEAST_PARTIAL_MERIT 3.0
#define LEAST_MERIT_TO_DISPLACE 10.0
#define BONUS_FOR_OWN_LINE 3.0

/* A contrived change may mend the output from a line that was right. */
#define DEAREST_LIKELY 8.5
#define DEAREST_LIKELY_INSERTION 7.0
#define LIKELY_SHARE 0.8 /* of all the votes */
#define RIVAL_SHARE 0.02 /* a line with less isn't shown */

struct candidate {
    const struct success *best;
    double best_merit;
    double votes;
};

typedef VECTOR(struct candidate) candidate_list;

/* The best that any repair does. Each is infinite if there is none. */
struct standard {
    double error;
    double disturbance;
    double stores; /* of those that store the whole output */
};

static struct standard find_standard(const struct search *search) {
    struct standard least = {INFINITY, INFINITY, INFINITY};
    EACH(success, search->successes) {
        if (!success_is_whole(success))
            continue;
        least.error = fmin(least.error, success->score.error);
        least.disturbance = fmin(least.disturbance, success->flaws.disturbance);
        if (success->score.stores >= search->target->values.count)
            least.stores = fmin(least.stores, (double)success->score.stores);
    }
    return least;
}

static double merit_of(const struct search *search, const struct success *success,
                       struct standard least) {
    double merit = -success_cost(success);
    if (!success_is_whole(success)) {
        if (search_is_on_finding(search, &success->change, 1))
            merit += BONUS_FOR_OWN_LINE;
        return merit + search_evidence(search, &success->score);
    }

    /* Tiles that overlap can give the right output too, by storing some of it twice. */
    if ((double)success->score.stores > least.stores)
        merit -= PENALTY_FOR_OVERLAP;

    /* A fault that shows in a few values is met seldom. Its fix leaves the rest of the work as it
     * was, where a change that only steers round it moves everything. */
    double disturbance =
        (success->flaws.disturbance + NO_DISTURBANCE) / (least.disturbance + NO_DISTURBANCE);
    merit -= PENALTY_FOR_DISTURBANCE * log2(fmax(disturbance / PLAUSIBLE_DISTURBANCE, 1));
    if (success->score.error > ERROR_RATIO * least.error &&
        success->score.error > search->target->tolerance / 100)
        merit -= PENALTY_FOR_ERROR;
    return merit;
}

static struct candidate *find_candidate(struct pool *pool, candidate_list *candidates,
                                        const struct success *success) {
    EACH(candidate, *candidates)
        if (change_same_place(&candidate->best->change, &success->change))
            return candidate;

    PUSH(pool, *candidates, {.best = success, .best_merit = -INFINITY});
    return &LAST(*candidates);
}

/* Of two lines that tie, the later is taken to have broken with the earlier. But what was forgotten
 * belongs where the value is first made. */
static int compare_votes(const void *left, const void *right) {
    const struct candidate *a = left;
    const struct candidate *b = right;
    if (a->votes != b->votes)
        return ORDER(b->votes, a->votes);

    const struct ptx_place *first = change_place(&a->best->change);
    const struct ptx_place *second = change_place(&b->best->change);
    if (!first || !second || first->line == second->line)
        return ORDER(b->best, a->best);

    bool both_insert =
        a->best->change.nature == NATURE_INSERTION && b->best->change.nature == NATURE_INSERTION;
    return both_insert ? ORDER(first->line, second->line) : ORDER(second->line, first->line);
}

/* Many values for one operand, or for one extent of a launch, are one way to mend the output. */
static bool is_best_for_operand(const struct search *search, const struct success *success,
                                struct standard least) {
    const struct edit *edit = &success->change.edits.items[0];
    double merit = merit_of(search, success, least);

    EACH(other, search->successes) {
        const struct edit *other_edit = &other->change.edits.items[0];
        if (!success_is_whole(other) || other->change.subject != success->change.subject ||
            other_edit->kind != edit->kind || other_edit->site != edit->site ||
            other_edit->index != edit->index || other_edit->offset != edit->offset)
            continue;

        double other_merit = merit_of(search, other, least);
        if (other_merit > merit || (other_merit == merit && other < success))
            return false;
    }
    return true;
}

/* If any success is whole, the others don't count. Many changes to a line do some good by luck, so
 * among those only a line's best one votes. So it is in Python, where a long line has many ways to
 * spell one repair. */
static candidate_list count_votes(const struct search *search) {
    struct standard least = find_standard(search);
    bool has_repair = isfinite(least.error);
    candidate_list candidates = {0};

    EACH(success, search->successes) {
        if (success_is_whole(success) != has_repair ||
            (has_repair && !is_best_for_operand(search, success, least)))
            continue;

        double merit = merit_of(search, success, least);
        struct candidate *candidate = find_candidate(search->pool, &candidates, success);
        if (merit > candidate->best_merit) {
            candidate->best = success;
            candidate->best_merit = merit;
        }
        bool all_vote = has_repair && !change_is_of_python(&success->change);
        candidate->votes = all_vote ? candidate->votes + exp2(merit) : exp2(candidate->best_merit);
    }

    SORT(candidates, compare_votes);
    return candidates;
}

static bool is_on_one_line(const struct change *change) {
    const struct survey *survey = &change->subject->survey;
    EACH(edit, change->edits) {
        if (edit_is_of_launch(edit))
            return false;
        if (edit->kind == EDIT_NODE
                ? edit->node.replacement->place.line != change_place(change)->line
                : !survey_same_line(survey, survey->sites[edit->site].blamed, change_site(change)))
            return false;
    }
    return true;
}

/* A variable's value before its last assignment has no name, so it can't just be typed in. */
static bool takes_older_value(const struct change *change) {
    const struct edit *edit = &change->edits.items[0];
    if (edit->kind != EDIT_OPERAND || edit->expression.formula != FORMULA_COPY)
        return false;

    const struct survey *survey = &change->subject->survey;
    const struct register_survey *was =
        survey_register(survey, &survey_site(survey, edit->site)->operands[edit->index]);
    const struct register_survey *now = survey_register(survey, &edit->expression.terms[0]);
    return was && now && was->name && now->name && !strcmp(was->name, now->name);
}

static bool is_on_chip(const struct survey *survey, uint32_t site) {
    if (!ptx_is_access(survey_site(survey, site)))
        return false;

    const struct ptx_origins *origins = ptx_access_origins(&survey->facts, site);
    for (unsigned i = 0; i < origins->count; i++)
        if (origins->items[i].kind == ORIGIN_VARIABLE)
            return true;
    return false;
}

/* The layout of a kernel's own array is only an agreement between its writer and its reader. A
 * change to the index of either mends a slip of the other. */
static bool may_change_layout(const struct change *change) {
    const struct survey *survey = &change->subject->survey;
    const struct edit *edit = &change->edits.items[0];
    if (edit->kind != EDIT_OPERAND)
        return false;

    const struct ptx_instruction *edited = survey_site(survey, edit->site);
    if (edited->opcode == OP_SETP || type_is_float(edited->type))
        return false;
    for (uint32_t site = edit->site; site != NONE; site = survey->sites[site].next_on_line)
        if (is_on_chip(survey, site))
            return true;
    return false;
}

/* A repair shows that its line can be mended, and not always that the slip was made there. It is
 * taken as proof only if it corrects what that line itself says, and no other line would do. An
 * optimised build's lines aren't sure enough. */
static bool is_proof(const struct search *search, const struct success *success) {
    const struct change *change = &success->change;
    if (!change_place(change) || change_is_of_optimised_code(change) || !is_on_one_line(change) ||
        change_folded_constant(change) || change->first_part || success->flaws.drops_input ||
        may_change_layout(change))
        return false;
    return change->nature == NATURE_CORRECTION && flaws_doubt(&success->flaws) == 0 &&
           search->searched_cost >= change->cost + PROOF_MARGIN;
}

/* A number in place of one that came from elsewhere says that the value is wrong, but not where it
 * was made so. It may have been computed on any line of the host. */
static bool may_be_from_host(const struct change *change) {
    const struct edit *edit = &change->edits.items[0];
    if (edit_is_of_launch(edit))
        return !change->is_known_from_good && change->edits.count == 1;

    if (change_is_of_python(change))
        return !change_place(change);

    const struct ptx_instruction *instruction = survey_site(&change->subject->survey, edit->site);
    return change->nature == NATURE_CONSTANT &&
           !ptx_is_literal(&instruction->operands[edit->index]);
}

/* Python offers a place for a number on every line. Some number brings any output nearer, and where
 * the inputs are all ones, anything that adds the right amount mends it. */
static bool only_makes_up_for_fault(const struct search *search, const struct success *success) {
    if (!change_is_of_python(&success->change) || search_is_on_finding(search, &success->change, 1))
        return false;
    if (!success_is_whole(success))
        return success->change.is_fitted;
    return success->change.nature != NATURE_CORRECTION && inputs_are_plain(search->sandbox);
}

static bool is_worth_naming(const struct search *search, const struct candidate *candidate) {
    if (only_makes_up_for_fault(search, candidate->best))
        return false;

    /* A number that was fitted to one set of inputs, and suits no other, says nothing. */
    const struct success *best = candidate->best;
    if (success_is_whole(best))
        return !(best->change.is_fitted && best->flaws.fails_on_other_inputs);

    bool has_own_line = search->finding->kind != FINDING_MISMATCH && search->finding->place_count;
    if (has_own_line && !search_is_on_finding(search, &best->change, 1))
        return candidate->best_merit >= LEAST_MERIT_TO_DISPLACE;
    return candidate->best_merit >= LEAST_PARTIAL_MERIT;
}

void choose_repair(const struct search *search, bool is_faithful, struct repair *repair) {
    candidate_list candidates = count_votes(search);
    if (!candidates.count || !is_worth_naming(search, &candidates.items[0]))
        return;

    /* An interpreter that didn't give the traced value may have been running another kernel. */
    bool is_doubtful = python_is_doubtful(search->sandbox);
    if (is_doubtful && !success_is_whole(candidates.items[0].best))
        return;

    double all_votes = 0;
    EACH(candidate, candidates)
        all_votes += candidate->votes;
    EACH(candidate, candidates)
        if (repair->place_count < MAX_PLACES &&
            (!repair->place_count || candidate->votes >= RIVAL_SHARE * all_votes))
            repair->places[repair->place_count++] =
                describe_place(search->sandbox, &candidate->best->change);

    const struct success *best = candidates.items[0].best;
    describe_steps(search->sandbox, &best->change, repair);
    repair->extent = success_is_whole(best) ? REPAIR_WHOLE : REPAIR_PARTIAL;
    repair->wrong_after = best->score.wrong;
    repair->mends_element = best->score.mends_element;

    /* Two edits to a line of Python can undo a slip on another, as by running its loop backwards.
     */
    repair->confidence = CONFIDENCE_GUESS;
    if (is_doubtful || (change_is_of_python(&best->change) && best->change.first_part) ||
        takes_older_value(&best->change))
        return;

    double dearest =
        best->change.nature == NATURE_INSERTION ? DEAREST_LIKELY_INSERTION : DEAREST_LIKELY;
    bool is_clear = candidates.items[0].votes >= LIKELY_SHARE * all_votes &&
                    best->change.cost + flaws_doubt(&best->flaws) <= dearest;
    if (repair->extent == REPAIR_WHOLE && is_clear && !may_be_from_host(&best->change))
        repair->confidence = CONFIDENCE_LIKELY;
    if (repair->extent == REPAIR_WHOLE && candidates.count == 1 && is_faithful &&
        is_proof(search, best))
        repair->confidence = CONFIDENCE_PROVED;
}
