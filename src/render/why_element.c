/* Where one element's value came from: its store, its terms, and the paths of its inputs. */
#include "render/product_text.h"
#include "render/screen.h"

enum { MAX_TERM_LINES = 4, MAX_PATHS = 4, MAX_HOPS = 4 };

static const char *verb_for(const struct event *root) {
    if (root->kind == EVENT_ASSERTION)
        return " was failed";
    if (root->kind == EVENT_ATOMIC_SUM)
        return ", added up by atomics, the last";
    return ", stored";
}

static bool has_several_launches(const struct trace *trace) {
    return trace->elements.items[0].launch != LAST(trace->elements).launch;
}

void screen_add_element(struct screen *screen, const struct trace *trace,
                        const struct element *element) {
    struct text *out = &screen->text;
    const char *name = element_text(trace, element);
    if (element->tensor != NONE)
        name = pool_format(trace->pool, "%s = %s", name, element_value_text(trace, element));
    text_add(out, "%s", screen_bold(screen, name));

    if (element->root != NONE) {
        const struct event *root = trace_event(trace, element->root);
        if (element->tensor == NONE && has_several_launches(trace))
            text_add(out, " in launch %u", element->launch);
        text_add(out, "%s by %s at %s\n", verb_for(root),
                 trace_thread_text(trace, root->launch, root->block, root->thread),
                 site_location_text(trace, root->site));
    } else if (element->gap) {
        text_add(out, ", which has no known writer\n");
    } else {
        text_add(out, ", which this launch doesn't write\n");
    }

    if (element->reproduced == REPRODUCED_NO) {
        enum type type = trace->tensors.items[element->tensor].type;
        text_add(out,
                 "  the program's own launch gave %s: that means a race, atomics in another order, "
                 "or that tracing changed the arithmetic\n",
                 number_text(trace->pool, type, element->real_bits));
    }
    if (element->gap)
        text_add(out, "  incomplete: %s\n", element->gap);
}

static void add_product_lines(struct text *out, products list) {
    line_list lines = products_as_lines(out->pool, list, MAX_TERM_LINES);
    EACH(line, lines)
        text_add(out, "    %s\n", *line);
}

static void add_sum_heading(struct text *out, const struct trace *trace, const struct sum *sum,
                            products terms) {
    if (sum->top == NONE) {
        text_add(out, "  it is:\n");
        return;
    }

    text_add(out, "  the sum of %zu term%s", terms.count, text_plural(terms.count));
    if (sum->padding.count)
        text_add(out, " and %zu of zero padding", sum->padding.count);

    /* The first and last terms may be added by a loop's prologue and epilogue. */
    const struct event *middle = trace_event(trace, terms.items[terms.count / 2].event);
    text_add(out, ", added at %s:\n", site_location_text(trace, middle->site));
}

/* A sum has no terms at all if a tensor copy's whole box lies outside its tensor. */
static void add_fill(struct text *out, const struct trace *trace, const struct sum *sum) {
    if (!sum->padding.count)
        return;

    uint32_t zero = event_maker(trace, sum->padding.items[0].zero);
    if (sum_is_fill(trace, trace_event(trace, zero)))
        text_add(out,
                 "  the sum of only zero padding, as from outside the tensor of the copy at %s\n",
                 site_location_text(trace, trace_event(trace, zero)->site));
}

static void add_sum(struct text *out, const struct trace *trace, const struct sum *sum) {
    products terms = products_of_sum(trace, sum);
    if (!terms.count) {
        add_fill(out, trace, sum);
        return;
    }

    add_sum_heading(out, trace, sum, terms);
    add_product_lines(out, terms);

    if (sum->afterwards.count) {
        uint32_t site = trace_event(trace, LAST(sum->afterwards))->site;
        text_add(out, "  the sum, %s, then goes through %s at %s\n",
                 event_value_text(trace, trace_event(trace, sum->top)), trace->sites.items[site].op,
                 site_location_text(trace, site));
    }
}

/* One access on the way from an input to its use, or "" for the store of the result itself. */
static const char *hop_text(const struct trace *trace, const struct event *access, bool is_use) {
    const struct tensor *tensor = &trace->tensors.items[access->tensor];
    const char *site = trace_site_text(trace, access->site);

    if (access->kind == EVENT_LOAD)
        return pool_format(trace->pool, " -> read at %s", site);
    if (is_use && tensor->space == SPACE_GLOBAL)
        return "";
    return pool_format(trace->pool, " -> %s %s at %s", ptx_space_name(tensor->space), tensor->name,
                       site);
}

/* The path is followed back from the use, and written in the order that the value travelled. */
static void add_path(struct text *out, const struct trace *trace, const struct event *use) {
    const struct event *load = trace_event(trace, use->origin);
    const char *hops[MAX_HOPS];
    size_t hop_count = 0;

    const struct event *event = use;
    while (event != load && hop_count < MAX_HOPS) {
        if (event->tensor != NONE)
            hops[hop_count++] = hop_text(trace, event, event == use);
        event = trace_event(trace, event_passed_on(trace, event));
    }

    text_add(out, "loaded at %s", trace_site_text(trace, load->site));
    if (load->thread != use->thread || load->block != use->block)
        text_add(out, " by other threads");
    while (hop_count)
        text_add(out, "%s", hops[--hop_count]);
}

/* What is known of an input from before its launch. */
static void add_provenance(struct text *out, const struct trace *trace, const struct event *load) {
    if (load->note) {
        text_add(out, "      %s\n", load->note);
        return;
    }

    uint32_t number = trace->tensors.items[load->tensor].writer;
    const struct trace_launch *writer = number == NONE ? NULL : trace_launch(trace, number);
    if (writer)
        text_add(out,
                 "      the slice leaves the launch here; launch %u (%.60s) may have written it, "
                 "and --follow goes on into it\n",
                 writer->number, writer->kernel);
}

/* One input of each tensor stands for the rest. One that another thread staged shows the most. */
static void add_paths(struct text *out, const struct trace *trace, products inputs) {
    const struct event **uses = NEW(trace->pool, const struct event *, trace->tensors.count);
    EACH(input, inputs) {
        const struct event *use = trace_event(trace, input->factors[0].event);
        const struct event *load = trace_event(trace, use->origin);
        if (!uses[load->tensor] || use->thread != load->thread)
            uses[load->tensor] = use;
    }

    size_t shown = 0;
    for (size_t i = 0; i < trace->tensors.count && shown < MAX_PATHS; i++) {
        if (!uses[i])
            continue;

        text_add(out, "  %s: ", trace->tensors.items[i].name);
        add_path(out, trace, uses[i]);
        text_add(out, "\n");
        add_provenance(out, trace, trace_event(trace, uses[i]->origin));
        shown++;
    }
}

/* The loads of one tensor that indices steered. The first stands for the rest. */
struct gather {
    uint32_t first_load;
    uint32_t last_load;
    size_t load_count;
    struct text indices; /* of the first */
};

static void add_gathers(struct text *out, const struct trace *trace,
                        const struct element *element) {
    struct gather *gathers = NEW(trace->pool, struct gather, trace->tensors.count);
    EACH(formula, trace->formulas) {
        const char *index = formula_gathered_index(formula);
        uint32_t load = formula->event;
        uint32_t tensor = trace_event(trace, load)->tensor;
        if (!index || tensor == NONE || load < element->first_event || load >= element->end_event)
            continue;

        /* Such a launch's table of moves is our own. */
        const char *key = pool_format(trace->pool, NOTE_COPY, trace_event(trace, load)->launch);
        if (*trace_note(trace, key))
            continue;

        struct gather *gather = &gathers[tensor];
        if (!gather->load_count)
            *gather =
                (struct gather){.first_load = load, .last_load = NONE, .indices.pool = trace->pool};
        if (load != gather->last_load)
            gather->load_count++;
        gather->last_load = load;

        if (load == gather->first_load) {
            text_separate(&gather->indices, " and ");
            text_add(&gather->indices, "%s", index);
        }
    }

    for (size_t i = 0; i < trace->tensors.count; i++) {
        if (!gathers[i].load_count)
            continue;

        const struct event *load = trace_event(trace, gathers[i].first_load);
        text_add(out, "  %s is gathered by %s", event_element_text(trace, load),
                 text_string(&gathers[i].indices));
        if (gathers[i].load_count > 1)
            text_add(out, "; the view gathers has all %zu such loads", gathers[i].load_count);
        text_add(out, "\n");
    }
}

void screen_add_slice(struct screen *screen, const struct trace *trace,
                      const struct element *element) {
    struct text *out = &screen->text;
    products inputs = products_of_inputs(trace, element);
    struct sum sum;
    sum_analyse(trace, element, &sum);

    if (sum.is_plain) {
        add_sum(out, trace, &sum);
    } else if (inputs.count) {
        text_add(out, "  made in %u steps from %zu input%s:\n",
                 element->end_event - element->first_event, inputs.count,
                 text_plural(inputs.count));
        add_product_lines(out, inputs);
    }
    add_paths(out, trace, inputs);
    add_gathers(out, trace, element);
}
