/* PTX, as every later stage sees it.
 *
 * Scanning a module finds its variables and where its functions are. Bodies are parsed only for a
 * kernel that is wanted: a struct ptx_kernel holds the entry and all that it calls, with scopes
 * flattened and one numbering of instructions, registers, variables and labels. An instruction's
 * number is its "site". */
#ifndef PTX_PTX_H
#define PTX_PTX_H

#include "base/map.h"
#include "base/number.h"
#include "base/text.h"

enum { WARP_SIZE = 32, WARPGROUP_SIZE = 4 * WARP_SIZE };

/* Runs its body for each lane whose bit is set in a mask, from the lowest. */
#define EACH_LANE(lane, mask)                                                                      \
    for (uint32_t rest_ = (mask), lane; rest_ && (lane = (uint32_t)__builtin_ctz(rest_), true);    \
         rest_ &= rest_ - 1)

/* What an instruction does, as far as logging and slicing care. opcodes.def gives each its own. */
enum ptx_effect {
    EFFECT_COMPUTE, /* its results depend only on its operands */
    EFFECT_LOAD,
    EFFECT_STORE,
    EFFECT_ATOMIC,
    EFFECT_WARP,    /* waits for the lanes named by its last operand */
    EFFECT_BARRIER, /* waits for threads of the block */
    EFFECT_FENCE,
    EFFECT_MATRIX,    /* multiplies matrices that the whole warp holds */
    EFFECT_COPY_STEP, /* groups asynchronous copies or products, or waits for them */
    EFFECT_SIGNAL,    /* works an mbarrier; its address is no access to data */
    EFFECT_BRANCH,
    EFFECT_CALL,
    EFFECT_LEAVE,       /* leaves the function or ends the thread */
    EFFECT_HINT,        /* changes no value */
    EFFECT_OPAQUE,      /* makes values in a way that a slice can't follow */
    EFFECT_OPAQUE_WAIT, /* the same, and waits for other lanes */
    EFFECT_UNKNOWN,     /* may also write memory */
};

enum ptx_opcode {
    OP_UNKNOWN,
    OP_LABEL,     /* not an instruction: defines its operand */
    OP_DIRECTIVE, /* not an instruction: the mnemonic is its whole text */
    OP_TARGETS,   /* not an instruction: names its first operand as a list of the other labels */
#define OPCODE(enumerator, name, roles, effect) OP_##enumerator,
#include "ptx/opcodes.def"
#undef OPCODE
    OP_COUNT
};

enum ptx_modifier {
#define MODIFIER(enumerator, name) MOD_##enumerator,
#include "ptx/modifiers.def"
#undef MODIFIER
    MOD_UNKNOWN /* one that is not listed */
};

enum ptx_space { SPACE_GENERIC, SPACE_GLOBAL, SPACE_SHARED, SPACE_LOCAL, SPACE_CONST, SPACE_PARAM };

/* The comments name the members of struct ptx_operand that each kind uses. */
enum ptx_operand_kind {
    OPERAND_SINK,     /* _ */
    OPERAND_REGISTER, /* index */
    OPERAND_INTEGER,  /* value */
    OPERAND_FLOAT,    /* value holds the bits */
    OPERAND_DOUBLE,   /* likewise */
    OPERAND_VARIABLE, /* index, plus value */
    OPERAND_FUNCTION, /* index */
    OPERAND_LABEL,    /* index */
    OPERAND_SPECIAL,  /* name, such as %tid.x */
    OPERAND_ADDRESS,  /* [parts[0] + value, further parts] */
    OPERAND_VECTOR,   /* {parts} */
    OPERAND_PAIR,     /* parts[0]|parts[1] */
    OPERAND_LIST,     /* (parts) */
};

struct ptx_operand {
    enum ptx_operand_kind kind;
    bool negated;   /* !p */
    uint32_t index; /* among the kernel's registers, variables, functions or labels */
    uint32_t count; /* of the parts */
    int64_t value;
    const char *name; /* on a register, a selector such as .b0 */
    struct ptx_operand *parts;
};

/* A place in the user's source. The line is 0 if there is no line info. */
struct ptx_place {
    uint32_t file;
    uint32_t line;
    uint32_t column;
    bool in_library; /* the code came from a header of the toolkit, inlined at this place */

    /* Where the user's own function was inlined. The line is 0 if it wasn't. */
    uint32_t call_file;
    uint32_t call_line;
};

/* The units of a multiprocessor that work apart from its threads, in PTX's "async proxy". */
enum ptx_engine { ENGINE_NONE, ENGINE_BULK_COPY, ENGINE_WGMMA };

struct ptx_instruction {
    enum ptx_opcode opcode;
    const char *mnemonic;
    enum type type;        /* the first type in the mnemonic */
    enum type source_type; /* the last, which may be the same one */
    enum ptx_space space;
    uint32_t width;        /* of a vector access; otherwise 1 */
    uint64_t modifiers[2]; /* a bit for each; read them with ptx_has */

    bool is_cluster_wide; /* its space is .shared::cluster */

    /* These are set where an instruction is spelled out as others: see lower.h. */
    const char *written_as; /* the instruction that this is a part of, or null */
    enum ptx_engine engine; /* the one whose work this stands for */
    bool is_async;          /* an access to shared memory that is done only after a wait */
    bool signals_mbarrier;  /* such an access of a bulk copy, whose wait is at an mbarrier */
    bool is_b128;           /* an access to one .b128, whose operands are now pairs of .b64 */
    bool is_bounded; /* an access that an earlier one vouches for, or the branch of a short loop */
    bool is_refusal; /* a trap at what tigertail can't do, as against a kernel's fault */
    const char *trap_reason;
    const struct ptx_operand *swizzle;    /* of a tile: the shared address bits that are flipped */
    const struct ptx_operand *box;        /* of a tensor copy's access: the copy's coordinates */
    const struct ptx_operand *descriptor; /* of B, in an mma that a GPU must run as a wgmma */

    uint32_t guard; /* a predicate register, or NONE */
    bool guard_negated;
    uint32_t operand_count;
    struct ptx_operand *operands;

    uint32_t function;
    uint32_t ptx_line;
    struct ptx_place place;
};

struct ptx_register {
    const char *name; /* as written; scopes may repeat it */
    enum type type;
};

/* A word of an initializer that holds the address of a symbol. */
struct ptx_relocation {
    uint64_t offset;
    int64_t addend;
    const char *symbol;
};

struct ptx_variable {
    const char *name;
    enum ptx_space space;
    enum type type;
    uint64_t size; /* 0 for dynamic shared memory */
    uint64_t alignment;
    bool is_array;
    bool is_extern;

    uint32_t function; /* whose scope it is in, or NONE for the module's */
    bool is_formal;    /* a parameter or result of that function */
    uint64_t offset;   /* of a kernel's parameter, among the arguments */

    const char *declaration; /* the text, in the module */
    size_t declaration_length;
    VECTOR(uint8_t) initial; /* may be shorter than the size */
    VECTOR(struct ptx_relocation) relocations;
};

struct ptx_function {
    const char *name;
    bool is_entry;
    bool has_body;
    const char *start; /* in the module's text, just after .entry or .func */
    uint32_t line;

    /* The rest is filled in a kernel's copy. */
    const char *directives; /* such as .maxntid */
    bool is_recursive;
    bool may_be_pointed_to; /* the kernel calls through a pointer, and it may be to this */
    index_list results;     /* variables */
    index_list parameters;  /* variables */

    /* Its instructions and registers, each from the first to just past the last. */
    uint32_t first;
    uint32_t end;
    uint32_t first_register;
    uint32_t end_register;
};

struct ptx_file {
    uint32_t number;
    const char *path;
};

struct ptx_module {
    const char *text;
    const char *version; /* such as "9.0" */
    const char *target;  /* such as "sm_90a" */
    bool is_debug;       /* built with -G */

    VECTOR(struct ptx_variable) variables;
    VECTOR(struct ptx_function) functions;
    VECTOR(struct ptx_file) files;
    struct map variable_names;
    struct map function_names;
};

struct ptx_kernel {
    const struct ptx_module *module;
    VECTOR(struct ptx_function) functions; /* the entry first */
    VECTOR(struct ptx_instruction) code;
    VECTOR(struct ptx_register) registers;
    VECTOR(struct ptx_variable) variables;
    index_list labels; /* the site of each */
    uint64_t argument_size;

    /* These are known once it is normalised. */
    bool reaches_other_blocks; /* through a cluster's shared memory */
    bool works_as_cluster;     /* it does that, or has a cluster's barrier */
};

/* parse_module.c */

/* The text must end in a NUL, and outlive the module. */
bool ptx_scan_module(struct pool *pool, const char *text, struct ptx_module *module,
                     struct failure *failure);

/* The name of a kernel in a module, or null. The symbol may be from another build of the same
 * source, in which an anonymous namespace has another name. */
const char *ptx_find_entry(struct pool *pool, const struct ptx_module *module, const char *symbol);

/* 90 for sm_90. */
int ptx_architecture(const struct ptx_module *module);

/* parse_kernel.c */

bool ptx_parse_kernel(struct pool *pool, const struct ptx_module *module, const char *name,
                      struct ptx_kernel *kernel, struct failure *failure);

/* Gives the parameters their offsets, for arguments that start at some place in constant memory. */
void ptx_lay_out_arguments(struct ptx_kernel *kernel, uint64_t start);

/* places.c */

/* "" if the module has no file of that number. */
const char *ptx_file_path(const struct ptx_module *module, uint32_t number);

/* Whether a file belongs to the toolkit or the system, as against the user. */
bool ptx_is_library_path(const char *path);

/* "file.cu:12", or "PTX line 80" where there is no line info. */
const char *ptx_describe_place(struct pool *pool, const struct ptx_kernel *kernel, uint32_t site);

/* normalise.c */

/* Rewrites a kernel into the form that later stages rely on. `fuse` says whether ptxas optimised
 * it, and `architecture` is the device's. */
void ptx_normalise(struct pool *pool, struct ptx_kernel *kernel, bool fuse, unsigned architecture);

/* opcodes.c */

/* Sets the opcode, types, space, width and modifiers. The mnemonic must outlive the instruction. */
void ptx_decode_mnemonic(struct ptx_instruction *instruction, const char *mnemonic);

/* The lines of opcodes.def. Read them through the functions below. */
extern const struct ptx_opcode_entry {
    const char *name;
    const char *roles;
    enum ptx_effect effect;
} ptx_opcodes[OP_COUNT];

static inline enum ptx_effect ptx_effect(const struct ptx_instruction *instruction) {
    return ptx_opcodes[instruction->opcode].effect;
}

/* 'd', 's', 'a' or '-': see opcodes.def. */
char ptx_role(const struct ptx_instruction *instruction, uint32_t operand);

/* The address of a load, a store, an atomic or an mbarrier's instruction; otherwise null. */
static inline const struct ptx_operand *ptx_address(const struct ptx_instruction *instruction) {
    /* An address comes first, or just after the destination. */
    const char *roles = ptx_opcodes[instruction->opcode].roles;
    if (roles[0] == 'a')
        return instruction->operands;
    if (roles[1] == 'a')
        return instruction->operands + 1;
    return NULL;
}

const char *ptx_space_name(enum ptx_space space);

/* SPACE_GENERIC if no space has the name, which is given without its dot. */
enum ptx_space ptx_space_by_name(const char *name, size_t length);

/* instruction.c */

/* What a store or atomic writes or combines. */
const struct ptx_operand *ptx_stored(const struct ptx_instruction *instruction);

/* In bytes, for one thread. */
static inline unsigned ptx_access_size(const struct ptx_instruction *instruction) {
    return type_size(instruction->type) * instruction->width;
}

/* Whether it is an access to real memory, as against a parameter. */
bool ptx_is_access(const struct ptx_instruction *instruction);

/* The coordinate of a tex1Dfetch, whose texture is the operand before it; otherwise null. */
const struct ptx_operand *ptx_texel_index(const struct ptx_instruction *instruction);

/* Whether an access is atomic, volatile or otherwise meant to meet other threads' accesses. */
bool ptx_is_strong(const struct ptx_instruction *instruction);

/* Whether it may write memory in a way that no pass can see. */
bool ptx_writes_unseen(const struct ptx_instruction *instruction);

/* The type in which an operand is read or written. */
enum type ptx_operand_type(const struct ptx_instruction *instruction, uint32_t operand);

/* A literal's bits, when it is read as `type`. */
uint64_t ptx_literal_bits(const struct ptx_operand *operand, enum type type);

/* The parser takes lists of up to half as many, which the widest wgmma's 128 fit. */
enum { PTX_MAX_REGISTERS = 320 };

/* The registers among the operands that have one of `roles`. Returns how many. */
uint32_t ptx_registers(const struct ptx_instruction *instruction, const char *roles,
                       uint32_t registers[PTX_MAX_REGISTERS]);

/* The operands of `call (results), target, (arguments)`. One that is left out is an empty list. */
struct ptx_call {
    const struct ptx_operand *results;
    const struct ptx_operand *target;
    const struct ptx_operand *arguments;
};

struct ptx_call ptx_call_parts(const struct ptx_instruction *instruction);

/* The site of the label that a branch names. */
static inline uint32_t ptx_branch_target(const struct ptx_kernel *kernel,
                                         const struct ptx_instruction *branch) {
    return kernel->labels.items[branch->operands[branch->operand_count - 1].index];
}

/* The branch that closes the innermost loop around an instruction, or NONE. This holds for a debug
 * build, which lays a loop out as its test, its body, and then its step, which jumps back. */
uint32_t ptx_loop_end(const struct ptx_kernel *kernel, uint32_t site);

/* The function that a site calls directly, or null. */
const struct ptx_function *ptx_callee(const struct ptx_kernel *kernel, uint32_t site);

static inline bool ptx_is_indirect_call(const struct ptx_instruction *instruction) {
    return instruction->opcode == OP_CALL &&
           ptx_call_parts(instruction).target->kind == OPERAND_REGISTER;
}

/* False for the labels and directives that stand among a kernel's instructions. */
static inline bool ptx_is_instruction(const struct ptx_instruction *instruction) {
    return instruction->opcode < OP_LABEL || instruction->opcode > OP_TARGETS;
}

static inline bool ptx_has(const struct ptx_instruction *instruction, enum ptx_modifier modifier) {
    return instruction->modifiers[modifier / 64] >> modifier % 64 & 1;
}

/* Whether it tells an mbarrier of its thread's asynchronous copies. */
static inline bool ptx_signals_copies(const struct ptx_instruction *instruction) {
    return instruction->opcode == OP_COPY_ARRIVE || instruction->opcode == OP_MBARRIER_COMPLETE;
}

static inline bool ptx_polls_mbarrier(const struct ptx_instruction *instruction) {
    return instruction->opcode == OP_MBARRIER_TEST || instruction->opcode == OP_MBARRIER_TRY;
}

/* Whether an atomic or a reduction combines its values bit by bit. */
static inline bool ptx_is_bitwise(const struct ptx_instruction *instruction) {
    return ptx_has(instruction, MOD_AND) || ptx_has(instruction, MOD_OR) ||
           ptx_has(instruction, MOD_XOR);
}

static inline bool ptx_works_stack(const struct ptx_instruction *instruction) {
    return instruction->opcode >= OP_ALLOCA && instruction->opcode <= OP_STACKSAVE;
}

/* An `extern __shared__` array has no size in the PTX: the launch gives it one. */
static inline bool ptx_is_dynamic_shared(const struct ptx_variable *variable) {
    return variable->space == SPACE_SHARED && !variable->size;
}

static inline bool ptx_is_literal(const struct ptx_operand *operand) {
    return operand->kind >= OPERAND_INTEGER && operand->kind <= OPERAND_DOUBLE;
}

static inline bool ptx_has_parts(const struct ptx_operand *operand) {
    return operand->kind == OPERAND_VECTOR || operand->kind == OPERAND_PAIR;
}

/* A vector or pair has its parts; any other operand is its own only part. */
static inline uint32_t ptx_part_count(const struct ptx_operand *operand) {
    return ptx_has_parts(operand) ? operand->count : 1;
}

static inline const struct ptx_operand *ptx_part(const struct ptx_operand *operand, uint32_t part) {
    return ptx_has_parts(operand) ? &operand->parts[part] : operand;
}

#endif
