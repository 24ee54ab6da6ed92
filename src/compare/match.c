/* Which input of one trace is which of another.
 *
 * A tensor may have another name, shape or layout in each, by design or through a fault of the
 * host's. So the values decide: two tensors are one if they hold the same values where both slices
 * read them. Only where the values can't tell, or differ, do names and shapes count. */
#include <string.h>

#include "base/dense_map.h"
#include "base/parallel.h"
#include "compare/steps.h"

/* How an element of a good tensor is found in a bad one. */
enum keying { KEY_COORDINATES, KEY_INDEX, KEY_ALLOCATION, KEYING_COUNT };

struct pairing {
    uint32_t good;
    uint32_t bad; /* NONE if there is no such tensor */
    enum keying keying;
    size_t agreeing; /* elements that both slices read, with one value */
    size_t telling;  /* those of them that aren't 0 or 1 */
    size_t conflicting;
};

/* One trace's tensors. Each launch has its own, and one of them stands for all of the same array.
 */
struct side {
    const struct meaning *meaning;
    uint32_t *leaders;  /* for each tensor */
    index_list *inputs; /* for each leader: the meaning's */
};

struct matching {
    struct weighing *weighing;
    struct pool *pool; /* for what only the matching needs */
    struct side good;
    struct side bad;

    struct dense_map addresses; /* the first bad input at each */
    uint32_t *next_version;     /* for each bad input: another at its address, of another launch */

    VECTOR(struct pairing) pairings; /* all that are possible */
    struct pairing *chosen;          /* for each good tensor */
    uint32_t *owners; /* for each bad tensor: the good one that it was paired with, or NONE */
};

static const struct tensor *side_tensor(const struct side *side, uint32_t tensor) {
    return &side->meaning->trace->tensors.items[tensor];
}

static const struct event *side_load(const struct side *side, uint32_t input) {
    return trace_event(side->meaning->trace, side->meaning->inputs.items[input].load);
}

static bool is_same_array(const struct tensor *a, const struct tensor *b) {
    if (a->space != b->space || a->allocation != b->allocation)
        return false;
    return a->allocation == NONE ? a->base == b->base
                                 : a->allocation_offset == b->allocation_offset;
}

static struct side describe_side(struct pool *pool, const struct meaning *meaning) {
    const struct trace *trace = meaning->trace;
    struct side side = {
        .meaning = meaning,
        .leaders = pool_indices(pool, trace->tensors.count),
        .inputs = NEW(pool, index_list, trace->tensors.count),
    };

    /* The leader is the first that the slice loads from, and a declared one if possible. */
    index_list leaders = {0};
    for (int wants_declared = 1; wants_declared >= 0; wants_declared--) {
        for (uint32_t i = 0; i < meaning->inputs.count; i++) {
            uint32_t tensor = side_load(&side, i)->tensor;
            if (side.leaders[tensor] != NONE ||
                (wants_declared && !side_tensor(&side, tensor)->rank))
                continue;

            side.leaders[tensor] = tensor;
            EACH(leader, leaders)
                if (is_same_array(side_tensor(&side, *leader), side_tensor(&side, tensor)))
                    side.leaders[tensor] = *leader;
            if (side.leaders[tensor] == tensor)
                PUSH(pool, leaders, tensor);
        }
    }

    for (uint32_t i = 0; i < meaning->inputs.count; i++)
        PUSH(pool, side.inputs[side.leaders[side_load(&side, i)->tensor]], i);
    return side;
}

/* A load of some bytes of an element counts as one of the element. */
static int64_t element_offset(const struct side *side, uint32_t input) {
    const struct event *load = side_load(side, input);
    const struct tensor *tensor = side_tensor(side, load->tensor);
    if (!tensor->rank)
        return load->offset;
    return load->offset - (int64_t)((uint64_t)load->offset % type_size(tensor->type));
}

static uint64_t address_in(const struct tensor *tensor, int64_t offset) {
    if (tensor->allocation == NONE)
        return tensor->base + tensor->space + (uint64_t)offset;
    return (uint64_t)tensor->allocation_offset + (uint64_t)offset;
}

static void index_bad_inputs(struct matching *matching) {
    struct pool *pool = matching->pool;
    size_t count = matching->bad.meaning->inputs.count;
    matching->next_version = pool_indices(pool, count);

    for (uint32_t i = 0; i < count; i++) {
        const struct tensor *tensor =
            side_tensor(&matching->bad, side_load(&matching->bad, i)->tensor);
        uint64_t address = address_in(tensor, element_offset(&matching->bad, i));
        uint32_t *first = dense_map_slot(pool, &matching->addresses, tensor->allocation, address);
        matching->next_version[i] = *first;
        *first = i;
    }
}

static bool can_key(const struct tensor *good, const struct tensor *bad, enum keying keying) {
    if (keying == KEY_COORDINATES)
        return good->rank && good->rank == bad->rank && good->parts == bad->parts;
    if (keying == KEY_ALLOCATION)
        return good->allocation != NONE && good->allocation == bad->allocation;
    return true;
}

/* Where a good input lies in the bad tensor, in bytes. */
static int64_t translate(const struct matching *matching, const struct pairing *pairing,
                         uint32_t input) {
    const struct tensor *good = side_tensor(&matching->good, pairing->good);
    const struct tensor *bad = side_tensor(&matching->bad, pairing->bad);
    int64_t offset = element_offset(&matching->good, input);

    if (pairing->keying == KEY_ALLOCATION)
        return (int64_t)(address_in(good, offset) - (uint64_t)bad->allocation_offset);

    /* Outside a tensor, coordinates could be large enough to overflow with other strides. */
    struct position position = tensor_position(good, offset, 1);
    if (pairing->keying == KEY_COORDINATES && position.is_inside)
        return tensor_offset(bad, &position);

    /* The same floats may be kept in another type. Integers of another size are packed. */
    if (good->rank && bad->rank && type_is_float(good->type) && type_is_float(bad->type))
        return offset / type_size(good->type) * type_size(bad->type);
    return offset;
}

static bool have_same_value(const struct meaning_input *good, const struct meaning_input *bad) {
    /* The same bytes may be read in other pieces, or with another sign. */
    if (!type_is_float(good->type) && !type_is_float(bad->type) && good->type != bad->type) {
        unsigned size = MIN(type_size(good->type), type_size(bad->type));
        bool are_pieces = good->is_packed || bad->is_packed;
        return are_pieces || fmodl(good->value - bad->value, ldexpl(1, 8 * (int)size)) == 0;
    }
    if (good->is_piece || bad->is_piece)
        return true;
    return numbers_are_equal(good->value, bad->value);
}

/* The same number may be stored in two types. */
static bool have_like_values(const struct meaning_input *good, const struct meaning_input *bad) {
    if (good->type == bad->type || !type_is_float(good->type) || !type_is_float(bad->type))
        return have_same_value(good, bad);

    int precision = MIN(type_precision(good->type), type_precision(bad->type));
    return numbers_are_equal(good->value, bad->value) ||
           fabsl(good->value - bad->value) <= ldexpl(fabsl(good->value), 1 - precision);
}

/* The bad input at a good one's place, or NONE. Of several, one with its value is preferred. */
static uint32_t find_bad_input(const struct matching *matching, const struct pairing *pairing,
                               uint32_t input) {
    const struct tensor *tensor = side_tensor(&matching->bad, pairing->bad);
    uint64_t address = address_in(tensor, translate(matching, pairing, input));
    uint32_t first = dense_map_get(&matching->addresses, tensor->allocation, address);

    for (uint32_t i = first; i != NONE; i = matching->next_version[i])
        if (have_like_values(&matching->good.meaning->inputs.items[input],
                             &matching->bad.meaning->inputs.items[i]))
            return i;
    return first;
}

static void count_agreement(void *context, size_t number) {
    const struct matching *matching = context;
    struct pairing pairing = matching->pairings.items[number]; /* apart from other threads' */
    if (!matching->bad.inputs[pairing.bad].count)
        return;

    EACH(input, matching->good.inputs[pairing.good]) {
        uint32_t found = find_bad_input(matching, &pairing, *input);
        if (found == NONE)
            continue;

        const struct meaning_input *good = &matching->good.meaning->inputs.items[*input];
        if (!have_like_values(good, &matching->bad.meaning->inputs.items[found])) {
            pairing.conflicting++;
            continue;
        }
        pairing.agreeing++;
        if (!number_is_trivial(good->value))
            pairing.telling++;
    }
    matching->pairings.items[number] = pairing;
}

/* The number of the kernel's argument that points at a tensor, or NONE. */
static uint32_t argument_of(const struct trace *trace, const struct tensor *tensor) {
    EACH(argument, trace->arguments) {
        bool points_at_it = argument->is_pointer && argument->bits == tensor->base;
        if (points_at_it && argument->launch == tensor->launch)
            return argument->number;
    }
    return NONE;
}

/* The evidence that two tensors are one. Each outweighs all that are below it together. */
enum {
    SCORE_SAME_VALUES = 1 << 9,
    SCORE_ALL_READ = 1 << 8, /* the bad slice has each of the good one's values */
    SCORE_SAME_NAME = 1 << 7,
    SCORE_USED = 1 << 6,
    SCORE_NO_CONFLICT = 1 << 5,
    SCORE_SAME_SHAPE = 1 << 4,
    SCORE_USUAL_KEYING = 1 << 3,
    SCORE_SAME_ALLOCATION = 1 << 2,
    SCORE_SAME_ARGUMENT = 1 << 1,
    SCORE_POSSIBLE = 1,
};

/* Fewer values than this could agree by chance, in tensors that have nothing else in common. */
enum { MIN_TELLING_VALUES = 3 };

static bool have_same_shape(const struct tensor *good, const struct tensor *bad) {
    return good->rank && good->rank == bad->rank &&
           !memcmp(good->extents, bad->extents, sizeof good->extents);
}

/* Whether two tensors may be one, where their values don't show that they are. */
static bool may_be_same(const struct matching *matching, const struct pairing *pairing) {
    const struct tensor *good = side_tensor(&matching->good, pairing->good);
    const struct tensor *bad = side_tensor(&matching->bad, pairing->bad);
    uint32_t owner = matching->owners[pairing->bad];
    if (owner != NONE || pairing->keying == KEY_ALLOCATION)
        return false;

    /* What a launch made is not what the host gave, though it may have its name and its place. */
    bool is_one_written = (good->writer == NONE) != (bad->writer == NONE);
    if (!strcmp(good->name, bad->name))
        return !is_one_written || !pairing->conflicting;

    bool is_one_an_output = (good->role == TENSOR_OUTPUT) != (bad->role == TENSOR_OUTPUT);
    bool is_other_shape = good->rank && bad->rank && !have_same_shape(good, bad);
    bool is_same_allocation = can_key(good, bad, KEY_ALLOCATION) && !pairing->conflicting;
    if (is_same_allocation && (!is_other_shape || pairing->agreeing))
        return true;
    return !is_one_written && !is_one_an_output && !is_other_shape;
}

/* How surely a pairing is right; 0 for not at all. */
static int score_pairing(const struct matching *matching, const struct pairing *pairing) {
    const struct tensor *good = side_tensor(&matching->good, pairing->good);
    const struct tensor *bad = side_tensor(&matching->bad, pairing->bad);
    bool is_same_name = !strcmp(good->name, bad->name);
    bool is_same_allocation = can_key(good, bad, KEY_ALLOCATION);

    size_t needed = is_same_name || is_same_allocation ? 1 : MIN_TELLING_VALUES;
    bool has_same_values = !pairing->conflicting && pairing->telling >= needed;
    if (!has_same_values && !may_be_same(matching, pairing))
        return 0;

    bool is_usual = pairing->keying == (have_same_shape(good, bad) ? KEY_COORDINATES : KEY_INDEX);
    bool is_all_read = pairing->agreeing == matching->good.inputs[pairing->good].count;
    uint32_t argument = argument_of(matching->good.meaning->trace, good);
    const struct {
        bool holds;
        int score;
    } evidence[] = {
        {has_same_values, SCORE_SAME_VALUES},
        {has_same_values && is_all_read, SCORE_ALL_READ},
        {is_same_name, SCORE_SAME_NAME},
        {matching->bad.inputs[pairing->bad].count > 0, SCORE_USED},
        {!pairing->conflicting && (pairing->agreeing || matching->weighing->has_same_data),
         SCORE_NO_CONFLICT},
        {have_same_shape(good, bad), SCORE_SAME_SHAPE},
        {is_usual, SCORE_USUAL_KEYING},
        {is_same_allocation, SCORE_SAME_ALLOCATION},
        {argument != NONE && argument == argument_of(matching->bad.meaning->trace, bad),
         SCORE_SAME_ARGUMENT},
    };

    int score = SCORE_POSSIBLE;
    for (size_t i = 0; i < COUNT_OF(evidence); i++)
        if (evidence[i].holds)
            score += evidence[i].score;
    return score;
}

static bool is_candidate(const struct side *side, uint32_t index) {
    const struct tensor *tensor = side_tensor(side, index);
    if (side->leaders[index] != NONE)
        return side->leaders[index] == index;
    if (tensor->space == SPACE_SHARED || tensor->space == SPACE_LOCAL)
        return false;

    for (uint32_t i = 0; i < side->meaning->trace->tensors.count; i++)
        if (side->leaders[i] == i && is_same_array(side_tensor(side, i), tensor))
            return false;
    return true;
}

static void list_pairings(struct matching *matching) {
    for (uint32_t bad = 0; bad < matching->bad.meaning->trace->tensors.count; bad++) {
        if (!is_candidate(&matching->bad, bad))
            continue;

        for (uint32_t good = 0; good < matching->good.meaning->trace->tensors.count; good++) {
            for (enum keying keying = 0; keying < KEYING_COUNT; keying++) {
                if (matching->good.inputs[good].count &&
                    can_key(side_tensor(&matching->good, good), side_tensor(&matching->bad, bad),
                            keying))
                    PUSH(matching->pool, matching->pairings,
                         {.good = good, .bad = bad, .keying = keying});
            }
        }
    }
}

/* Takes the likeliest pairing that is left, and says whether there was one. */
static bool choose_best_pairing(struct matching *matching) {
    const struct pairing *best = NULL;
    int best_score = 0;
    EACH(pairing, matching->pairings) {
        if (matching->chosen[pairing->good].bad != NONE)
            continue;

        /* Two tensors may hold the same values. One that is free is then the better. */
        int score = 2 * score_pairing(matching, pairing);
        if (score && matching->owners[pairing->bad] == NONE)
            score++;
        if (score > best_score) {
            best_score = score;
            best = pairing;
        }
    }
    if (!best)
        return false;

    matching->chosen[best->good] = *best;
    matching->owners[best->bad] = best->good;
    if (!best->conflicting && best->telling)
        matching->weighing->has_same_data = true;
    return true;
}

static struct input_use use_of(const struct side *side, uint32_t input) {
    const struct meaning_input *own = &side->meaning->inputs.items[input];
    return (struct input_use){
        .index = input, .load = own->load, .killer = NONE, .value = (double)own->value};
}

static uint32_t add_input(struct comparison *comparison, const struct tensor *tensor,
                          int64_t offset, enum type type) {
    struct compared_input input = {
        .tensor = tensor,
        .position = tensor_position(tensor, offset, type_size(type)),
        .offset = offset,
        .good = {.index = NONE, .load = NONE, .killer = NONE},
        .bad = {.index = NONE, .load = NONE, .killer = NONE},
    };
    PUSH(comparison->bad->pool, comparison->inputs, input);
    return (uint32_t)comparison->inputs.count - 1;
}

static void add_good_input(struct matching *matching, uint32_t index) {
    struct weighing *weighing = matching->weighing;
    const struct meaning_input *own = &weighing->good->inputs.items[index];
    uint32_t leader = matching->good.leaders[side_load(&matching->good, index)->tensor];
    const struct pairing *pairing = &matching->chosen[leader];

    const struct tensor *tensor = side_tensor(&matching->good, leader);
    int64_t offset = element_offset(&matching->good, index);
    uint32_t found = NONE;
    if (pairing->bad != NONE) {
        tensor = side_tensor(&matching->bad, pairing->bad);
        offset = translate(matching, pairing, index);
        found = find_bad_input(matching, pairing, index);
    }

    /* The bad slice's inputs are the first of the compared ones. */
    if (found == NONE || weighing_input(weighing, found)->good.index != NONE)
        found = add_input(weighing->comparison, tensor, offset, own->type);
    weighing->from_good[index] = found;

    struct compared_input *input = weighing_input(weighing, found);
    input->good = use_of(&matching->good, index);
    if (input->bad.index != NONE && !have_same_value(own, &weighing->bad->inputs.items[found])) {
        input->has_other_value = true;
        weighing->has_other_data = true;
    }
}

void match_inputs(struct weighing *weighing) {
    struct pool *pool = pool_child(weighing->pool);
    struct matching matching = {
        .weighing = weighing,
        .pool = pool,
        .good = describe_side(pool, weighing->good),
        .bad = describe_side(pool, weighing->bad),
        .chosen = NEW(pool, struct pairing, weighing->good->trace->tensors.count),
        .owners = pool_indices(pool, weighing->bad->trace->tensors.count),
    };
    for (size_t i = 0; i < weighing->good->trace->tensors.count; i++)
        matching.chosen[i].bad = NONE;
    index_bad_inputs(&matching);

    list_pairings(&matching);
    parallel_for(matching.pairings.count, count_agreement, &matching);
    while (choose_best_pairing(&matching))
        continue;

    for (uint32_t i = 0; i < weighing->bad->inputs.count; i++) {
        uint32_t leader = matching.bad.leaders[side_load(&matching.bad, i)->tensor];
        add_input(weighing->comparison, side_tensor(&matching.bad, leader),
                  element_offset(&matching.bad, i), weighing->bad->inputs.items[i].type);
        weighing_input(weighing, i)->bad = use_of(&matching.bad, i);
    }

    weighing->from_good = pool_indices(weighing->pool, weighing->good->inputs.count);
    for (uint32_t i = 0; i < weighing->good->inputs.count; i++)
        add_good_input(&matching, i);
    pool_release(pool);
}
