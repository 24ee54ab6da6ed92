/* The sentence that says what a trial changed, and what came of it. */
#include "model/repair.h"
#include "render/wording_kinds.h"

static void add_step(struct text *text, const struct repair_step *step) {
    switch (step->kind) {
    case STEP_EXPRESSION: text_add(text, "`%s` in place of `%s`", step->now, step->was); break;
    case STEP_SKIP: text_add(text, "the store to `%s` left out", step->name); break;
    case STEP_CLEAR: text_add(text, "%s set to zero before the launch", step->name); break;
    case STEP_OTHER: text_add(text, "%s", step->name); break;
    case STEP_SETTING:
        text_add(text, "%s = %s", step->name, step->now);
        if (*step->was)
            text_add(text, " in place of %s", step->was);
        break;
    }

    if (*step->condition)
        text_add(text, " where `%s`", step->condition);
    if (step->is_repeated)
        text_add(text, " throughout the line");
    if (step->line)
        text_add(text, " at line %u", step->line);
}

static void add_outcome(struct text *text, const struct repair *repair) {
    if (repair->extent == REPAIR_WHOLE && repair->value_count == 1)
        text_add(text, "the output is right");
    else if (repair->extent == REPAIR_WHOLE)
        text_add(text, "all %" PRIu64 " values of the output are right", repair->value_count);
    else if (repair->wrong_after < repair->wrong_before)
        text_add(text, "%" PRIu64 " values of the output are wrong, and not %" PRIu64,
                 repair->wrong_after, repair->wrong_before);
    else if (repair->mends_element)
        text_add(text, "this element is right, though others aren't");
    else
        text_add(text, "the output is nearer to right");

    if (repair->is_on_other_inputs)
        text_add(text, " (on varied inputs)");
    else if (repair->is_on_plain_inputs && repair->extent == REPAIR_WHOLE)
        text_add(text, " (on inputs so uniform that a wrong change may pass too)");
}

static const char *word_obstacle(enum repair_obstacle obstacle) {
    static const char *const words[] = {
        [OBSTACLE_NOT_SAVED] =
            "nothing, since a trace doesn't keep its launch; trace both at a size under 4 MiB",
        [OBSTACLE_CANT_RUN] = "nothing, since the CPU can't run one of the kernels",
        [OBSTACLE_TOO_LONG] = "nothing, since the launch takes the CPU too long; use a smaller "
                              "size, or more --trial-seconds",
        [OBSTACLE_GOOD_TOO_LONG] = "nothing, since the good launch takes the CPU too long; use a "
                                   "smaller size, or more --trial-seconds",
        [OBSTACLE_NO_TARGET] = "nothing, since the whole of the right output isn't known",
        [OBSTACLE_UNFINISHED] =
            "nothing to the end; a smaller size, or more --trial-seconds, may help",
    };
    return words[obstacle];
}

const char *word_repair(struct pool *pool, const struct repair *repair) {
    if (repair->obstacle == OBSTACLE_CANT_RUN)
        return text_printable(pool, pool_format(pool, "%s: %s", word_obstacle(repair->obstacle),
                                                repair->refusal.message));
    if (repair->obstacle)
        return word_obstacle(repair->obstacle);

    struct text text = {.pool = pool};
    if (repair->extent == REPAIR_NONE) {
        text_add(&text, "none of %" PRIu64 " small changes to the kernel and its launch mends it",
                 repair->trial_count);
    } else {
        text_add(&text, "with ");
        for (uint32_t i = 0; i < repair->step_count; i++) {
            text_add(&text, "%s", i ? " and " : "");
            add_step(&text, &repair->steps[i]);
        }
        text_add(&text, ", ");
        add_outcome(&text, repair);
    }

    if (repair->extent == REPAIR_PARTIAL)
        text_add(&text, "; no change that was tried mends it all");
    if (repair->extent != REPAIR_WHOLE && repair->ran_out_of_time)
        text_add(&text, " (--trial-seconds allows more)");
    if (repair->extent != REPAIR_WHOLE && repair->is_permuted)
        text_add(&text, "; the output has all the right values, in other places");
    return text_printable(pool, text_string(&text));
}
