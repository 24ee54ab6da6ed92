/* A trace in memory: what the slicer and the checks make, the store keeps, and `why` and `diff`
 * read. trace/schema.sql describes the same things as tables.
 *
 * A traced element has a slice: a run of events, each of which is one value that one thread made,
 * joined by edges to the events that it was made from. Each event names its site, the instruction
 * that made it.
 *
 * A member that names another thing is an index into the trace's vector of those, and is NONE for
 * none. Launches alone are named by their number. Blocks and threads have linear numbers, with x
 * running fastest. */
#ifndef MODEL_TRACE_H
#define MODEL_TRACE_H

#include "model/finding.h"
#include "model/saved_launch.h"
#include "model/tensor.h"
#include "ptx/launch.h"

struct source_file {
    const char *path;
    VECTOR(const char *) lines; /* empty if the file couldn't be read */
};

typedef VECTOR(struct source_file) source_list;

/* An instruction of the kernel, or a call in the host's code. */
struct site {
    uint32_t file; /* NONE where there is no line info */
    uint32_t line;
    uint32_t column;
    uint32_t ptx_line;
    const char *op; /* the instruction's mnemonic */
    bool in_library;
    const char *frames; /* of a host call: a line of "offset path" for each, innermost first */

    /* Where its function was inlined, or for a launch, called. The line is 0 if that isn't known.
     */
    uint32_t call_file;
    uint32_t call_line;
};

/* These lists give each constant its name in a trace file. The kinds of event from ADD to DIVIDE
 * are the arithmetic, and must stay together. */
// clang-format off
/* The kinds from ADD to COMPARE are the operations that the analyses reason about. DIVIDE is of floats
 * only, EXTREME is a minimum or maximum, and MATRIX adds several products at once. Any other operation,
 * such as an integer's division, is OTHER, and its site's `op` says which. */
#define EVENT_KINDS(X) \
    X(CONSTANT, "constant") X(ARGUMENT, "argument") X(SPECIAL, "special") X(LOAD, "load") \
    X(STORE, "store") X(ATOMIC, "atomic") X(ATOMIC_SUM, "atomic-sum") X(COPY, "copy") \
    X(CONVERT, "convert") X(ADD, "add") X(SUBTRACT, "subtract") X(MULTIPLY, "multiply") \
    X(MULTIPLY_ADD, "multiply-add") X(MATRIX, "matrix") X(NEGATE, "negate") \
    X(DIVIDE, "divide") X(EXTREME, "extreme") X(COMPARE, "compare") \
    X(ASSERTION, "assertion") X(OTHER, "other") X(CANDIDATE, "candidate") \
    X(UNWRITTEN, "unwritten") X(END, "end")

#define EDGE_ROLES(X) \
    X(VALUE, "value") X(OPERAND, "operand") X(FACTOR, "factor") X(ADDEND, "addend") \
    X(CONDITION, "condition") X(CANDIDATE, "candidate") X(END, "end")
// clang-format on

#define AS_EVENT_KIND(name, text) EVENT_##name,
#define AS_EDGE_ROLE(name, text) EDGE_##name,
enum event_kind { EVENT_KINDS(AS_EVENT_KIND) EVENT_KIND_COUNT };
enum edge_role { EDGE_ROLES(AS_EDGE_ROLE) EDGE_ROLE_COUNT };

/* Each of these ends with a null. */
extern const char *const event_kind_names[];
extern const char *const edge_role_names[];
extern const char *const tensor_role_names[];

/* One value that one thread made. An event comes after all its sources. */
struct event {
    enum event_kind kind;
    enum type type; /* TYPE_NONE if it has no value */
    uint64_t bits;

    uint32_t site;
    uint32_t launch;
    uint32_t thread;
    uint32_t epoch; /* how many barriers its block had passed */
    uint64_t block;

    int64_t offset;  /* in bytes from its tensor's base */
    uint32_t tensor; /* of an access; otherwise NONE */

    uint32_t first_edge; /* its sources are a run of the trace's edges */
    uint32_t edge_count;
    uint32_t origin;  /* the input load that this is a copy of, or NONE */
    const char *note; /* an argument's name, or why the slice ends here; often null */
};

/* The note of an infinite constant that is no mask. */
#define NOTE_POLE "the logarithm of 0"

/* One source of an event. */
struct edge {
    uint32_t source;
    enum edge_role role;
};

/* Whether the program's own launch gave an element the bits that it has in the trace. */
enum reproduced { REPRODUCED_UNKNOWN, REPRODUCED_YES, REPRODUCED_NO };

/* A value that is traced: an element of a tensor, or a failed assertion, which has no tensor. */
struct element {
    uint32_t launch;
    uint32_t tensor;
    int64_t offset;     /* in bytes from the tensor's base */
    uint64_t bits;      /* in the trace */
    uint64_t real_bits; /* after the program's own launch */

    uint32_t root;        /* the event that gave its value, or NONE if nothing did */
    uint32_t first_event; /* its slice is the events from here */
    uint32_t end_event;   /* to just before here */
    const char *gap;      /* why the slice is incomplete, or null */
    enum reproduced reproduced;
};

#define DECISION_KINDS(X)                                                                          \
    X(LOOP_EXIT, "loop-exit")                                                                      \
    X(GUARD, "guard")                                                                              \
    X(SKIPPED_STORE, "skipped-store") X(ON_DATA, "on-data") X(STEP_GUARD, "step-guard")
#define AS_DECISION_KIND(name, text) DECISION_##name,
enum decision_kind { DECISION_KINDS(AS_DECISION_KIND) DECISION_KIND_COUNT };
extern const char *const decision_kind_names[];

/* A branch that shaped the slice. One of the kind ON_DATA only may have: it is any branch or guard
 * of the element's block that depends on memory, and it is tied to the slice's root. A STEP_GUARD
 * is a test inside a loop that lets a step of a sum be made. */
struct decision {
    uint32_t event; /* that it bears on */
    uint32_t site;
    enum decision_kind kind;
    const char *test; /* with this run's values */
};

/* How an access's index was computed. One access at each place in the source has its arithmetic.
 * Besides, a load has "gathered by tokens[3] = 17" for each input that steered it. */
struct index_formula {
    uint32_t event;
    const char *text;
};

/* The view `gathers` of trace/schema.sql knows this too. */
#define GATHER_PREFIX "gathered by "

/* "tokens[3] = 17" for a formula that names a gathered index; otherwise null. */
static inline const char *formula_gathered_index(const struct index_formula *formula) {
    if (!text_starts_with(formula->text, GATHER_PREFIX))
        return NULL;
    return formula->text + strlen(GATHER_PREFIX);
}

/* The box around all that a block read from a tensor between two barriers. */
struct tile {
    uint32_t launch;
    uint32_t tensor;
    uint32_t epoch;
    uint64_t block;
    int64_t low[MAX_RANK];
    int64_t high[MAX_RANK]; /* inclusive */
};

/* An input of an element, against a reference's function. */
struct reference_weight {
    uint32_t element;
    uint32_t tensor;
    int64_t offset; /* in bytes from the tensor's base */
    double value;
    double weight;
    double wanted_weight;
    bool is_missing;
    bool is_extra;
};

/* What a TT_VALUE or a failed TT_ASSERT said. */
struct annotation {
    uint32_t launch;
    uint32_t site;
    uint32_t thread;
    uint64_t block;
    const char *text; /* the label, or the formatted message */
    enum type type;
    uint64_t bits;  /* the labelled value */
    uint64_t count; /* how often the assertion failed in all */
};

/* Where some lanes of a warp were when a launch was stopped. */
struct stuck_warp {
    uint32_t launch;
    uint32_t site;
    uint32_t warp;  /* within its block */
    uint32_t lanes; /* a mask */
    uint64_t block;
    const char *state;     /* such as "running" or "at a barrier" */
    const char *waits_for; /* "warp 1, 3", or null */
};

enum { MAP_NOT_COMPARED, MAP_MATCH, MAP_MISMATCH };

/* An output's values in row-major order; or its map, which has one of those bytes for each. */
struct saved_output {
    uint32_t tensor;
    const uint8_t *bytes;
    uint64_t size;
    bool is_map;
};

/* The name of a template's instance can run to thousands of characters. */
enum { MAX_KERNEL_NAME_SHOWN = 120 };

struct trace_launch {
    uint32_t number; /* counts the process's launches from 0 */
    const char *kernel;
    const char *status;
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t site; /* of the host's call; NONE unless it is traced or failed */
};

struct trace_argument {
    uint32_t launch;
    uint32_t number;
    const char *name;
    bool is_pointer;
    enum type type;
    uint64_t bits;
};

#define LAUNCH_PARTS(X)                                                                            \
    X(ARGUMENT, "argument")                                                                        \
    X(GRID, "grid") X(BLOCK, "block") X(SHARED_BYTES, "shared-bytes") X(MEMBER, "member")
#define AS_LAUNCH_PART(name, text) LAUNCH_##name,
enum launch_part { LAUNCH_PARTS(AS_LAUNCH_PART) LAUNCH_PART_COUNT };
extern const char *const launch_part_names[];

/* Where the host's code gets one of a launch's values from. */
struct launch_origin {
    uint32_t launch;
    enum launch_part part;
    /* The argument's number, the axis, or the member's offset among the arguments. */
    uint32_t index;
    uint32_t passed_site; /* the outermost call that only hands it on */
    uint32_t made_site;   /* the line to change, if its value is wrong */
};

struct trace_note {
    const char *key;
    const char *value;
};

struct trace {
    struct pool *pool;
    VECTOR(struct trace_note) notes; /* the command, the device, what was checked, and so on */
    source_list files;
    const source_list *saved_sources; /* in a replay: these stand in for the disk. Otherwise null */
    VECTOR(struct site) sites;

    VECTOR(struct trace_launch) launches; /* sorted; other members name a launch by its number */
    VECTOR(struct trace_argument) arguments;
    VECTOR(struct launch_origin) origins; /* only where `run` built the program */
    index_list kernel_lines;              /* a site on each source line of the kernel */
    VECTOR(struct tensor) tensors;

    VECTOR(struct element) elements;
    VECTOR(struct event) events;
    VECTOR(struct edge) edges;
    VECTOR(struct decision) decisions;
    VECTOR(struct index_formula) formulas;

    VECTOR(struct reference_weight) reference_weights;
    VECTOR(struct tile) tiles;
    VECTOR(struct annotation) labels;
    VECTOR(struct annotation) assertions;
    VECTOR(struct stuck_warp) stuck_warps;
    VECTOR(struct saved_output) outputs;
    VECTOR(struct saved_launch) saved_launches;
    VECTOR(struct finding) findings;
};

/* Notes. */

/* The key of the note that gives a Triton launch's constexprs and options. */
#define NOTE_CONSTANTS "constants of launch %u"
/* Likewise, of one that says that the launch only stands for a copy that a framework made. */
#define NOTE_COPY "copy in launch %u"
/* And of the one that has the user's frames of its Python stack, innermost first. Each is a line
 * that reads "path:12". */
#define NOTE_STACK "stack of launch %u"

/* The value of a note, or "". */
const char *trace_note(const struct trace *trace, const char *key);
/* Replaces any earlier value. The value is copied, and the key is not. */
void trace_set_note(struct trace *trace, const char *key, const char *value);

/* A frame of a NOTE_STACK. */
struct stack_frame {
    const char *path;
    uint32_t line;
    const char *text; /* without its indentation; "" if it isn't known */
};
typedef VECTOR(struct stack_frame) stack_frame_list;

stack_frame_list trace_python_stack(const struct trace *trace, uint32_t launch);

/* Source files and sites. */

/* The index of the file with a path, which is added if it is new. */
uint32_t trace_add_file(struct trace *trace, const char *path);
/* Reads the text of any file that has none yet. One that can't be read is left without. */
void trace_read_sources(struct trace *trace);
/* A site that stands for a line of source, which is added if the line has none. */
uint32_t trace_site_at(struct trace *trace, uint32_t file, uint32_t line);
/* Adds the site of a call in the host's code, whose line is found later. */
uint32_t trace_host_site(struct trace *trace, const char *frames);
/* The tensor of a gathered index, such as "tokens[3] = 17"; or null. */
const struct tensor *trace_index_tensor(const struct trace *trace, const char *index);
/* A site's line of source without its indentation, or "". */
const char *trace_source_line(const struct trace *trace, uint32_t site);
/* "file.cu:12", or "PTX line 80". */
const char *trace_site_text(const struct trace *trace, uint32_t site);
/* Without line info, a site shares a line only with itself. */
bool trace_same_line(const struct trace *trace, uint32_t site, uint32_t other);
/* Whether two sites are at one column too, as the insides of one mathematical function are. */
bool trace_same_call(const struct trace *trace, uint32_t site, uint32_t other);

/* Launches. */

/* The launch with a number, or null. */
struct trace_launch *trace_launch(const struct trace *trace, uint32_t number);
/* What was saved of it, or null. */
struct saved_launch *trace_saved_launch(const struct trace *trace, uint32_t number);
/* Null if it isn't known. */
const struct launch_origin *trace_origin(const struct trace *trace, uint32_t number,
                                         enum launch_part part, uint32_t index);
/* "matmul<<<(4,4), 64>>>" */
const char *trace_launch_text(const struct trace *trace, uint32_t number);
/* "x,y,z", for the linear number of a block in a grid, or of a thread in a block. */
const char *trace_point_text(struct pool *pool, const uint32_t extents[3], uint64_t number);
/* "thread 0,0,0 of block 1,3,0" */
const char *trace_thread_text(const struct trace *trace, uint32_t launch, uint64_t block,
                              uint32_t thread);

/* Events and elements: events.c. */

static inline struct event *trace_event(const struct trace *trace, uint32_t event) {
    return &trace->events.items[event];
}

/* An event's nth source, or NONE. */
static inline uint32_t event_source(const struct trace *trace, const struct event *event,
                                    uint32_t n) {
    if (n >= event->edge_count)
        return NONE;
    return trace->edges.items[event->first_edge + n].source;
}

static inline double event_value(const struct event *event) {
    return number_value(event->type, event->bits);
}

/* The highest mask in common use is -10000, and a bfloat16 rounds that. */
enum { HIGHEST_MASK = -9000 };

/* Whether its value is so far below 0 that the exponential of it is nothing, as a masked score is.
 */
static inline bool event_is_mask(const struct event *event) {
    return type_is_float(event->type) && event_value(event) <= HIGHEST_MASK;
}

/* Whether it loads something that this launch was given, as against something that it made. */
bool event_is_input(const struct trace *trace, const struct event *event);
/* A shuffle moves a value of 64 bits as two halves. This gives the value whose halves an event
 * joins again, or NONE. The event's sources are the shuffles. */
uint32_t event_rejoined(const struct trace *trace, const struct event *event);
/* The value that an event only passes on, perhaps converted or rejoined; otherwise NONE. */
uint32_t event_passed_on(const struct trace *trace, const struct event *event);
/* The event that made a value: the first, going back, that doesn't only pass it on. */
uint32_t event_maker(const struct trace *trace, uint32_t event);
/* What an access touched. The event must have a tensor. */
struct position event_position(const struct trace *trace, const struct event *event);
/* "A[255,17]" */
const char *event_element_text(const struct trace *trace, const struct event *event);
/* Its value, or "?" if it has none. */
const char *event_value_text(const struct trace *trace, const struct event *event);

/* The element must have a tensor. */
struct position element_position(const struct trace *trace, const struct element *element);
/* "C[255,64]", or "the assertion". */
const char *element_text(const struct trace *trace, const struct element *element);
/* Sets the origin of each of an element's events. */
void element_find_origins(struct trace *trace, const struct element *element);

/* printable.c: makes every text of a finished trace safe to show on a terminal. */
void trace_make_printable(struct trace *trace);

/* Soundness: validate.c. */

/* Names the part of a trace that doesn't hold together, or gives null. */
const char *trace_validate(const struct trace *trace);
/* Whether a tensor's shape is one that its arithmetic can't overflow on. */
bool tensor_is_sound(const struct tensor *tensor);

#endif
