/* Plants seeded faults in the programs of kernels/, and counts how often the planted line is
 * blamed.
 *
 * A mutant that changes a result is traced at its first wrong element, and compared with the
 * original. It is also judged without the original's text, which shows which line changed: alone,
 * and for a matrix product with --expect. For a barrier that was removed, the right line is an
 * access on either side of it. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "base/system.h"
#include "support/support.h"

static const char *const kernels[] = {
    "sgemm_naive",    "sgemm_tiled", "sgemm_register",      "sgemm_float4",
    "sgemm_swizzled", "sgemm_warp",  "sgemm_double_buffer", "sgemm_async",
    "sgemm_split_k",  "gemm_wmma",   "hgemm_mma",           "igemm_dp4a",
    "transpose",      "convolution", "reduce_tree",         "reduce_shuffle",
    "scan",           "softmax",     "layer_norm"};

enum kind { INDEX, BOUND, BARRIER, INITIALISATION, KINDS };
static const char *const kind_names[] = {"index", "bound", "barrier", "initialisation"};

static const struct edit {
    enum kind kind;
    const char *from, *to;
} edits[] = {
    {INDEX, " * K + ", " * N + "},
    {INDEX, " * N + ", " * K + "},
    {INDEX, " * N + ", " * M + "},
    {INDEX, " + k0 + ", " + "},
    {INDEX, "[(k0 + ", "[("},
    {INDEX, "[ty][", "[tx]["},
    {INDEX, "][tx]", "][ty]"},
    {INDEX, "blockIdx.y", "blockIdx.x"},
    {INDEX, "col]", "col + 1]"},
    {INDEX, "[k][", "[0]["},
    {INDEX, "[t % 2]", "[0]"},
    {INDEX, " + i]", "]"},
    {INDEX, "[top + ", "["},
    {INDEX, "[(top + ", "[("},
    {INDEX, " + left + ", " + "},
    {INDEX, " + reach]", " + 1]"},
    {INDEX, "t - reach", "t - 1"},
    {BOUND, " < K", " <= K"},
    {BOUND, " < K", " < K - 1"},
    {BOUND, " < N", " < N - 1"},
    {BOUND, " < N;", " <= N;"},
    {BOUND, " < M", " < M - 1"},
    {BOUND, " < TILE;", " < TILE - 1;"},
    {BOUND, " < DEPTH;", " < DEPTH - 1;"},
    {BOUND, "k = 0;", "k = 1;"},
    {BOUND, "reach > 0", "reach > 1"},
    {BOUND, " < WIDTH;", " < WIDTH - 1;"},
    {BOUND, "k0 < K;", "k0 + 16 <= K;"},
    {BARRIER, "__syncthreads();", ";"},
    {BARRIER, "__syncthreads();",
     "if (threadIdx.x + threadIdx.y * blockDim.x < 32) __syncthreads();"},
    {INITIALISATION, "sum = 0;", "sum;"},
    {INITIALISATION, "sum = 0;", "sum = 1;"},
    {INITIALISATION, " = {};", ";"},
    {INITIALISATION, "total = 0;", "total;"},
    {INITIALISATION, "carried = 0;", "carried;"},
};

struct mutant {
    const char *kernel, *text, *at;
    const struct edit *edit;
};

typedef VECTOR(struct mutant) mutant_list;

static void find_mutants(const char *kernel, mutant_list *lists) {
    const char *text =
        read_text(pool_format(&test_pool, "%s/kernels/%s.cu", setting("ROOT"), kernel));
    const char *start = strstr(text, "TT_INPUT"), *end = strstr(start, "\n}\n");
    for (const struct edit *edit = edits; edit < edits + COUNT_OF(edits); edit++)
        for (const char *at = start; (at = strstr(at + 1, edit->from)) && at < end;)
            PUSH(&test_pool, lists[edit->kind], {kernel, text, at, edit});
}

static long line_at(const char *text, const char *at) {
    long line = 1;
    for (; text < at; text++)
        line += *text == '\n';
    return line;
}

static bool blames_mutant(const struct mutant *mutant, const char *json) {
    long planted = line_at(mutant->text, mutant->at),
         blamed = strtol(json_at(json, "$.findings[0].places[0].line"), NULL, 10);
    if (mutant->edit->kind == BARRIER && !strcmp(mutant->edit->to, ";"))
        return !strcmp(json_at(json, "$.findings[0].kind"), "race");
    return blamed == planted &&
           text_ends_with(json_at(json, "$.findings[0].places[0].file"), "mutant.cu");
}

struct score {
    int planted, changed, by_diff, unaided;
    bool has_false_alarm;
};

static void try_mutant(const struct mutant *mutant, struct score *score) {
    struct failure failure;
    const char *text =
        pool_format(&test_pool, "%.*s%s%s", (int)(mutant->at - mutant->text), mutant->text,
                    mutant->edit->to, mutant->at + strlen(mutant->edit->from));
    file_write("mutant.cu", text, strlen(text), &failure);
    if (shell(
            "\"$NVCC\" $(tigertail flags) -arch=compute_90 -I\"$ROOT/kernels\" mutant.cu -o mutant")
            .status)
        return; /* the edit used a name that this kernel lacks */
    struct outcome outcome = shell("run --timeout 5 -- ./mutant");
    const char *first = strstr(outcome.out, "first: @");
    score->planted++;
    if (strstr(outcome.out, "mismatches: 0"))
        return;
    long element = first ? strtol(first + strlen("first: @"), NULL, 10) : 0;
    score->changed++;
    score->has_false_alarm |=
        shell("run --trace-elem @%ld -o good.db -- %s && tigertail why good.db", element,
              mutant->kernel)
            .status != 0;
    const char *json = shell("run --timeout 5 --trace-elem @%ld -- ./mutant >&2; tigertail diff "
                             "--json good.db trace.db",
                             element)
                           .out;
    bool by_diff = blames_mutant(mutant, json);
    bool unaided =
        blames_mutant(mutant, shell(strstr(mutant->kernel, "gemm")
                                        ? "tigertail why --json --expect 'C[i,j] = A[i,k] * B[k,j]'"
                                        : "tigertail why --json")
                                  .out);
    score->by_diff += by_diff;
    score->unaided += unaided;
    if (!by_diff || (!unaided && *setting("VERBOSE")))
        printf("%s %s:%ld '%s' to '%s' at @%ld: %s at line %s\n",
               by_diff ? "unaided, missed" : "missed", mutant->kernel,
               line_at(mutant->text, mutant->at), mutant->edit->from, mutant->edit->to, element,
               json_at(by_diff ? read_text(".out") : json, "$.findings[0].kind"),
               json_at(by_diff ? read_text(".out") : json, "$.findings[0].places[0].line"));
    fflush(stdout);
}

/* Usage: mutation COUNT [SEED]. Half the mutants are of an index, and a quarter of a bound. */
int main(int count, char **words) {
    static const enum kind turns[] = {INDEX, BOUND, INDEX, BARRIER,
                                      INDEX, BOUND, INDEX, INITIALISATION};
    long wanted = count > 1 ? strtol(words[1], NULL, 10) : 0;
    uint64_t random = count > 2 ? strtoull(words[2], NULL, 10) : 1;
    mutant_list lists[KINDS] = {0};
    struct score scores[KINDS] = {0}, total = {0};
    folder_enter();
    for (size_t i = 0; i < COUNT_OF(kernels); i++)
        find_mutants(kernels[i], lists);
    for (long i = 0; i < wanted; i++) {
        enum kind kind = turns[i % 8];
        if (!lists[kind].count)
            continue;
        struct mutant *mutant =
            &lists[kind].items[(random = hash_mix(random, (uint64_t)i)) % lists[kind].count];
        try_mutant(mutant, &scores[kind]);
        *mutant = lists[kind].items[--lists[kind].count];
    }
    folder_leave();
    printf("%-16s %8s %8s %8s %8s\n", "", "planted", "changed", "diff", "unaided");
    for (int kind = 0; kind <= KINDS; kind++) {
        struct score score = kind < KINDS ? scores[kind] : total;
        printf("%-16s %8d %8d %8d %8d\n", kind < KINDS ? kind_names[kind] : "all", score.planted,
               score.changed, score.by_diff, score.unaided);
        if (kind < KINDS)
            total = (struct score){total.planted + score.planted, total.changed + score.changed,
                                   total.by_diff + score.by_diff, total.unaided + score.unaided,
                                   total.has_false_alarm || score.has_false_alarm};
    }
    printf("%s on the originals\n", total.has_false_alarm ? "a false alarm" : "no false alarm");
    return total.has_false_alarm || !total.changed || 10 * total.by_diff < 9 * total.changed;
}
