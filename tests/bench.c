/* Measures tigertail beside its peers, and prints a table. Each figure is the median of some runs,
 * with the least and the greatest after it. A ratio pairs the nth run of one with that of the
 * other.
 *
 * `bench NAME...` runs only some groups of rows. The table at the end names them; `cpu` and `gpu`
 * each stand for all of theirs. REPEATS in the environment is the number of runs. */
#include <glob.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/system.h"
#include "support/support.h"

enum { DEFAULT_REPEATS = 5, MAX_REPEATS = 99, SIDE = 512 };

#define TRACE_ELEMENT "tigertail run -f --trace-elem 300,200 "
#define TRACE_ON_CPU "tigertail run --backend cpu -f --trace-elem 5,7 "
#define TIMED_TRITON "\"$ROOT/tests/triton/python\" $TRITON \"$ROOT/tests/triton/timed.py\" "

static int repeats = DEFAULT_REPEATS;
static bool has_failed;

/* ---- Figures ---- */

/* One number from each run. */
struct series {
    double runs[MAX_REPEATS];
};

/* a * factor + b */
static struct series combine(struct series a, double factor, struct series b) {
    for (int i = 0; i < repeats; i++)
        a.runs[i] = a.runs[i] * factor + b.runs[i];
    return a;
}

static struct series milliseconds(struct series seconds) {
    return combine(seconds, 1e3, (struct series){0});
}

static struct series plus(struct series a, struct series b) {
    return combine(b, 1, a);
}

static struct series minus(struct series a, struct series b) {
    return combine(b, -1, a);
}

static struct series ratio(struct series a, struct series b) {
    for (int i = 0; i < repeats; i++)
        a.runs[i] /= b.runs[i];
    return a;
}

static int compare_numbers(const void *a, const void *b) {
    return ORDER(*(const double *)a, *(const double *)b);
}

/* Prints a row up to its verdict, and gives the median. */
static double start_row(const char *what, struct series series, const char *unit) {
    qsort(series.runs, (size_t)repeats, sizeof *series.runs, compare_numbers);
    double median = (series.runs[(repeats - 1) / 2] + series.runs[repeats / 2]) / 2;
    printf("  %-58s %9.2f %-2s (%.2f to %.2f)", what, median, unit, series.runs[0],
           series.runs[repeats - 1]);
    return median;
}

static void show(const char *what, struct series series, const char *unit) {
    start_row(what, series, unit);
    printf("\n");
}

static void show_at_most(const char *what, struct series series, const char *unit, double limit) {
    bool is_met = start_row(what, series, unit) <= limit;
    printf("  at most %g: %s\n", limit, is_met ? "met" : "MISSED");
}

static void show_at_least(const char *what, struct series series, const char *unit, double limit) {
    bool is_met = start_row(what, series, unit) >= limit;
    printf("  at least %g: %s\n", limit, is_met ? "met" : "MISSED");
}

/* ---- Measuring ---- */

struct cost {
    struct series wall;      /* the seconds of the whole process */
    struct series own;       /* its processor time, without that of its children */
    struct series timed;     /* the seconds that tests/bench/timed.cu reports for its launches */
    struct series passes;    /* those that the trace reports for its passes */
    struct series megabytes; /* of the largest process */
    struct series trace_megabytes;
};

/* A NaN if the label isn't there. */
static double number_after(const char *text, const char *label) {
    const char *found = strstr(text, label);
    if (!found)
        return (double)NAN;
    return strtod(found + strlen(label), NULL);
}

/* Waits until a child has ended, and leaves it to be reaped. wait4 would count its children too. */
static double await_own_seconds(pid_t child) {
    siginfo_t ended;
    waitid(P_PID, (id_t)child, &ended, WEXITED | WNOWAIT);

    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid(child, &clock) || clock_gettime(clock, &used))
        return (double)NAN;
    return (double)used.tv_sec + (double)used.tv_nsec * 1e-9;
}

/* shell() won't do here, since only wait4 tells how much memory one child took. */
static void measure_run(const char *command, int run, struct cost *cost) {
    const char *line = pool_format(
        &test_pool, "PATH=\"$BUILT/bin:$PROGRAMS:$PATH\"; exec env %s >printed 2>errors", command);

    double started = clock_seconds();
    pid_t child = fork();
    if (child == 0) {
        execl("/bin/sh", "sh", "-c", line, (char *)NULL);
        _exit(EXIT_FAILURE);
    }
    cost->own.runs[run] = await_own_seconds(child);
    cost->wall.runs[run] = clock_seconds() - started;

    int status = 0;
    struct rusage usage;
    wait4(child, &status, 0, &usage);
    cost->megabytes.runs[run] = (double)usage.ru_maxrss / 1024;
    cost->timed.runs[run] = number_after(read_text("errors"), "timed:");

    /* Findings give 1. So does a Python that fails, but it says so. */
    if (!WIFEXITED(status) || WEXITSTATUS(status) > 1 || strstr(read_text("errors"), "Traceback")) {
        printf("FAILED: %s\n%.2000s", command, read_text("errors"));
        has_failed = true;
    }

    struct stat trace;
    if (stat("trace.db", &trace) != 0)
        return;
    cost->trace_megabytes.runs[run] = (double)trace.st_size / 1e6;
    cost->passes.runs[run] =
        strtod(query("trace.db", "SELECT value FROM info WHERE key = 'pass_seconds'"), NULL);
}

/* Peers take turns, so that a slow spell of the machine falls on them alike. An extra first run
 * fills the caches of the driver, of Triton and of the file system. */
static void measure_in_turns(const char *const *commands, size_t count, struct cost *costs) {
    memset(costs, 0, count * sizeof *costs);
    for (int run = -1; run < repeats; run++)
        for (size_t i = 0; i < count; i++)
            measure_run(commands[i], MAX(run, 0), &costs[i]);
}

static struct cost measure(const char *command) {
    struct cost cost;
    measure_in_turns(&command, 1, &cost);
    return cost;
}

struct pair {
    struct cost plain;
    struct cost traced;
};

static struct pair measure_pair(const char *plain, const char *traced) {
    struct cost costs[2];
    measure_in_turns((const char *[]){plain, traced}, COUNT_OF(costs), costs);
    return (struct pair){costs[0], costs[1]};
}

/* For a peer that is too slow to run again. Only its times are given. */
static struct cost measure_once(const char *command) {
    struct cost cost = {0};
    measure_run(command, 0, &cost);
    for (int run = 1; run < repeats; run++) {
        cost.wall.runs[run] = cost.wall.runs[0];
        cost.timed.runs[run] = cost.timed.runs[0];
    }
    return cost;
}

/* wait4 gives the peak of the largest process, which on a GPU is the program. This is the command's
 * own, which can be read only while it lives. */
static struct series measure_command_memory(const char *command) {
    struct series megabytes;
    for (int run = 0; run < repeats; run++) {
        struct outcome outcome =
            shell("%s >/dev/null 2>&1 & while now=$(grep VmHWM /proc/$!/status); do "
                  "peak=$now; done; echo \"$peak\"",
                  command);
        megabytes.runs[run] = number_after(outcome.out, "VmHWM:") / 1024;
    }
    return megabytes;
}

/* So that a fast answer can be seen to be a whole one too. */
static void show_answer(void) {
    printf("  %s\n",
           query("trace.db", "SELECT 'complete: ' || complete || ', reproduced: ' || "
                             "reproduced || ', events: ' || (SELECT count(*) FROM events) "
                             "|| ', finding: ' || coalesce((SELECT kind FROM findings), "
                             "'none') FROM elements"));
}

/* Sets TRITON to the newest version that a backend has. */
static bool has_triton(const char *backend) {
    static const char *const versions[] = {"3.9", "3.6"};
    for (size_t i = 0; i < COUNT_OF(versions); i++)
        if (shell("BACKEND=%s has_triton %s", backend, versions[i]).status == 0)
            return setenv("TRITON", versions[i], 1) == 0;

    printf("  skipped: it needs Triton\n");
    return false;
}

/* ---- Long slices, on either backend ---- */

/* Python takes seconds to import PyTorch, so the time that counts is what tracing adds. With no GPU
 * the script can't run untraced. */
static void bench_long_slice(const char *backend, const char *untraced, const char *traced) {
    struct cost cost;
    if (strcmp(backend, "gpu") == 0) {
        struct pair pair = measure_pair(untraced, traced);
        cost = pair.traced;
        show_at_most("wall time added", minus(cost.wall, pair.plain.wall), "s", 5);
    } else {
        cost = measure(traced);
    }

    show("the whole command", cost.wall, "s");
    show("its own processor time", cost.own, "s");
    show_at_most("the larger process", cost.megabytes, "MB", 1000);
    show_at_most("the trace", cost.trace_megabytes, "MB", 100);
    show_answer();
}

static void bench_long_matmul(const char *backend, int side) {
    if (!has_triton(backend))
        return;
    const char *program =
        pool_format(&test_pool, "env FAULTY=1 BACKEND=%s " TIMED_TRITON "matmul %d %d 8192",
                    backend, side, side);
    bench_long_slice(
        backend, program,
        pool_format(&test_pool,
                    "tigertail run --backend %s -f --trace-elem 5,7 --expect 'c = a @ b' -- %s",
                    backend, program));
}

static void bench_long_attention(const char *backend, int rows) {
    if (!has_triton(backend))
        return;
    const char *program =
        pool_format(&test_pool, "env BACKEND=%s " TIMED_TRITON "attention 8192 %d", backend, rows);
    const char *command =
        pool_format(&test_pool, "tigertail run --backend %s -f --trace-elem %d,7 -- %s", backend,
                    rows - 1, program);
    bench_long_slice(backend, program, command);

    shell("mv trace.db good.db");
    measure_once(pool_format(&test_pool, "FAULTY=1 %s", command));
    struct cost diff = measure("tigertail diff --trial-seconds 0 good.db trace.db");
    show("diff, against one whose mask is off", diff.wall, "s");
    show("its memory", diff.megabytes, "MB");
    printf("  %s", shell("grep -m1 -o 'timed.py:[0-9]*: [a-z-]*:' printed || echo no finding").out);
}

/* ---- On a GPU ---- */

static void bench_sanitizers(struct cost plain) {
    struct cost memcheck = measure_once("compute-sanitizer timed gemm 4096");
    show("memcheck: launch, times untraced", ratio(memcheck.timed, plain.timed), "");

    struct cost small = measure("timed gemm 1024");
    struct cost racecheck =
        measure_once("timeout 60 compute-sanitizer --tool racecheck timed gemm 1024");
    show("racecheck at 1024 cubed: launch, times untraced", ratio(racecheck.timed, small.timed),
         "");
}

static struct series times_the_launch(struct cost traced, struct cost plain) {
    return ratio(plus(traced.passes, plain.timed), plain.timed);
}

static void bench_gpu_gemm(void) {
    static const char *const commands[] = {"timed gemm 4096", "timed_printf gemm 4096",
                                           "CUDA_CACHE_DISABLE=1 " TRACE_ELEMENT
                                           "-- timed gemm 4096",
                                           TRACE_ELEMENT "-- timed gemm 4096"};
    struct cost costs[COUNT_OF(commands)];
    measure_in_turns(commands, COUNT_OF(commands), costs);

    struct cost plain = costs[0];
    struct cost printed = costs[1];
    struct cost cold = costs[2];
    struct cost traced = costs[3];
    struct series added = minus(traced.wall, plain.wall);
    struct series added_by_printf = minus(printed.wall, plain.wall);

    printf("  %s\n", query("trace.db", "SELECT value FROM info WHERE key = 'device'"));
    show("untraced launch", milliseconds(plain.timed), "ms");
    show("untraced process", milliseconds(plain.wall), "ms");
    show("guarded printf: launch, times untraced", ratio(printed.timed, plain.timed), "");
    show("guarded printf: wall time added", milliseconds(added_by_printf), "ms");
    bench_sanitizers(plain);

    show_at_most("all passes and the real launch, times untraced", times_the_launch(traced, plain),
                 "", 2.5);
    show("time added around the launch", milliseconds(minus(traced.timed, plain.timed)), "ms");
    show("wall time added, module cached", milliseconds(added), "ms");
    show_at_most("the same, times what the printf adds", ratio(added, added_by_printf), "", 0.8);
    show_at_most("the whole command with a cold cache, times untraced",
                 ratio(cold.wall, plain.wall), "", 2.5);
    show_at_most("host memory added",
                 plus(minus(traced.megabytes, plain.megabytes),
                      measure_command_memory(TRACE_ELEMENT "-- timed gemm 4096")),
                 "MB", 256);
    show_at_most("the trace", traced.trace_megabytes, "MB", 4);
}

static void bench_gpu_whole_grid(void) {
    struct cost plain = measure("timed gemm 4096");
    struct cost bounds = measure("tigertail run -f --check bounds -- timed gemm 4096");
    struct cost all = measure("tigertail run -f -- timed gemm 4096");

    show_at_most("bounds: passes and launch, times untraced", times_the_launch(bounds, plain), "",
                 5);
    show_at_most("races too: passes and launch, times untraced", times_the_launch(all, plain), "",
                 50);
}

static void bench_gpu_launches(void) {
    struct pair pair =
        measure_pair("timed launches 10000", "tigertail run -f -- timed launches 10000");

    show_at_most("their loop, times untraced", ratio(pair.traced.timed, pair.plain.timed), "",
                 1.15);
    show("the process, times untraced", ratio(pair.traced.wall, pair.plain.wall), "");
}

static void bench_gpu_large_gemm(void) {
    struct pair pair = measure_pair("timed gemm 16384", TRACE_ELEMENT "-- timed gemm 16384");
    struct cost plain = pair.plain;
    struct series added = minus(pair.traced.wall, plain.wall);

    show("untraced launch", milliseconds(plain.timed), "ms");
    show("wall time added", milliseconds(added), "ms");
    show_at_most("the same, times the launch", ratio(added, plain.timed), "", 1.2);
    show_answer();
}

static void bench_gpu_matmul(void) {
    bench_long_matmul("gpu", 8192);
}

static void bench_gpu_attention(void) {
    bench_long_attention("gpu", 8192);
}

/* ---- With no GPU ---- */

/* The volatile counter keeps the compiler from vectorising across elements. */
static void multiply_scalar(const float *left, const float *right, float *out) {
    for (volatile int element = 0; element < SIDE * SIDE; element++) {
        const float *row = left + (ptrdiff_t)(element / SIDE) * SIDE;
        const float *column = right + element % SIDE;

        float sum = 0;
        for (ptrdiff_t k = 0; k < SIDE; k++)
            sum += row[k] * column[k * SIDE];
        out[element] = sum;
    }
}

static struct series time_triple_loop(void) {
    static float a[SIDE * SIDE];
    static float b[SIDE * SIDE];
    static float c[SIDE * SIDE];
    static float *volatile matrices[] = {a, b, c}; /* so that the work can't be left out */
    for (int i = 0; i < SIDE * SIDE; i++) {
        a[i] = (float)(i % 7);
        b[i] = a[i];
    }

    struct series seconds;
    for (int run = 0; run < repeats; run++) {
        double started = clock_seconds();
        multiply_scalar(matrices[0], matrices[1], matrices[2]);
        seconds.runs[run] = clock_seconds() - started;
    }
    return seconds;
}

#define TILED_GEMM "-- sgemm_tiled m=512 n=512 k=512 terms=10000"

/* Two cores may share one's circuits. Two runs at once, one on each, show how much they can give.
 */
static void bench_cpu_gemm(void) {
    static const char *const commands[] = {
        "taskset -c 0 " TRACE_ON_CPU TILED_GEMM, "taskset -c 0,1 " TRACE_ON_CPU TILED_GEMM,
        "sh -c 'for core in 0 1; do taskset -c $core " TRACE_ON_CPU "-o $core.db " TILED_GEMM
        " & done; wait'"};
    struct series loop = time_triple_loop();
    struct cost costs[COUNT_OF(commands)];
    measure_in_turns(commands, COUNT_OF(commands), costs);

    struct series one_core = costs[0].wall;
    show("a scalar triple loop in C", milliseconds(loop), "ms");
    show("traced on one core", milliseconds(one_core), "ms");
    show_at_most("the same, times the loop", ratio(one_core, loop), "", 3);
    show_at_least("two cores, times as fast", ratio(one_core, costs[1].wall), "", 1.8);
    show("two runs at once, times as much work", ratio(plus(one_core, one_core), costs[2].wall),
         "");
}

static void bench_cpu_triton(void) {
    if (!has_triton("cpu"))
        return;
    struct pair pair = measure_pair("TRITON_INTERPRET=1 " TIMED_TRITON "matmul 512 512 512",
                                    TRACE_ON_CPU "-- " TIMED_TRITON "matmul 512 512 512");
    struct cost interpreted = pair.plain;
    struct cost traced = pair.traced;

    show("TRITON_INTERPRET=1, untraced", interpreted.wall, "s");
    show("traced, with the kernel in Triton's cache", traced.wall, "s");
    show_at_most("the same, times the interpreter", ratio(traced.wall, interpreted.wall), "", 1);
    show_answer();
}

static void bench_cpu_block(void) {
    for (int k = 4096; k <= 16384; k *= 4) {
        struct cost cost = measure(pool_format(
            &test_pool, TRACE_ON_CPU "-- sgemm_register m=128 n=128 k=%d terms=10000", k));
        show(pool_format(&test_pool, "K = %d: the command's own processor time", k),
             milliseconds(cost.own), "ms");
    }
}

static void bench_cpu_matmul(void) {
    bench_long_matmul("cpu", 128);
}

static void bench_cpu_attention(void) {
    bench_long_attention("cpu", 128);
}

static bool has_sqlite(void) {
    bool is_there = shell("sqlite3 -version").status == 0;
    if (!is_there)
        printf("  skipped: it needs sqlite3\n");
    return is_there;
}

static void show_times_dump(const char *name, const char *command, struct series dump) {
    const char *what = pool_format(&test_pool, "%s, times .dump", name);
    show_at_most(what, ratio(measure(command).wall, dump), "", 3);
}

static void bench_reading(void) {
    glob_t queries;
    const char *pattern = pool_format(&test_pool, "%s/trace/queries/*.sql", setting("ROOT"));
    if (!has_sqlite() || glob(pattern, 0, NULL, &queries))
        return;

    measure_once(TRACE_ON_CPU "-- sgemm_tiled m=16 n=16 k=4096");
    measure_once(TRACE_ON_CPU "-o other.db -- sgemm_naive m=16 n=16 k=4096");
    struct series dump = measure("sqlite3 trace.db .dump").wall;
    show("sqlite3 .dump", milliseconds(dump), "ms");
    show_times_dump("why", "tigertail why", dump);
    show_times_dump("diff", "tigertail diff other.db trace.db", dump);

    for (size_t i = 0; i < queries.gl_pathc; i++) {
        const char *path = queries.gl_pathv[i];
        const char *command = pool_format(
            &test_pool, "sqlite3 -cmd \"attach 'other.db' as other\" trace.db <'%s'", path);
        show_times_dump(text_base_name(path), command, dump);
    }
    globfree(&queries);
}

/* The programs' commands end with the name of a size. Each size has two traces of its own. */
static void bench_growth(const char *program, const char *other, int size) {
    enum { STEPS = 5 };
    static const char *const names[STEPS] = {"run", "the weights view", "why", "diff", "report"};
    const char *commands[STEPS][2];
    if (!has_sqlite())
        return;

    for (int i = 0; i < 2; i++, size *= 10) {
        const char *run = "tigertail run --backend cpu -f --trace-elem @7";
        const char *own = i ? "trace.db" : "small.db";
        measure_once(pool_format(&test_pool, "%s -o other-%s -- %s=%d", run, own, other, size));
        commands[0][i] = pool_format(&test_pool, "%s -o %s -- %s=%d", run, own, program, size);
        commands[1][i] = pool_format(&test_pool, "sqlite3 %s 'select * from weights'", own);
        commands[2][i] = pool_format(&test_pool, "tigertail why %s", own);
        commands[3][i] = pool_format(&test_pool, "tigertail diff other-%s %s", own, own);
        commands[4][i] = pool_format(&test_pool, "tigertail report %s other-%s", own, own);
    }

    for (size_t i = 0; i < STEPS; i++) {
        struct cost costs[2];
        measure_in_turns(commands[i], 2, costs);
        show_at_most(pool_format(&test_pool, "%s: times its own processor time", names[i]),
                     ratio(costs[1].own, costs[0].own), "", 12);
        show_at_most(pool_format(&test_pool, "%s: times the memory", names[i]),
                     ratio(costs[1].megabytes, costs[0].megabytes), "", 12);
    }
    show_answer();
}

static void bench_growth_of_sum(void) {
    bench_growth("sgemm_tiled m=16 n=16 k", "sgemm_naive m=16 n=16 k", 4096);
}

static void bench_growth_of_softmax(void) {
    bench_growth("softmax m=1 n", "softmax_fast m=1 n", 1000);
}

static const struct group {
    const char *name;
    const char *heading;
    void (*run)(void);
} groups[] = {
    {"gpu-gemm", "register-tiled SGEMM at 4096 cubed", bench_gpu_gemm},
    {"gpu-grid", "every block of that, with no element", bench_gpu_whole_grid},
    {"gpu-launches", "10,000 launches that aren't traced", bench_gpu_launches},
    {"gpu-large", "register-tiled SGEMM at 16384 cubed", bench_gpu_large_gemm},
    {"gpu-matmul", "a faulty Triton half matmul at 8192 cubed", bench_gpu_matmul},
    {"gpu-attention", "Triton's causal attention at length 8192", bench_gpu_attention},
    {"cpu-gemm", "tiled SGEMM at 512 cubed", bench_cpu_gemm},
    {"cpu-triton", "a Triton half matmul at 512 cubed, the whole process", bench_cpu_triton},
    {"cpu-block", "one block of the register-tiled SGEMM", bench_cpu_block},
    {"cpu-matmul", "one program of a faulty Triton half matmul at K = 8192", bench_cpu_matmul},
    {"cpu-attention", "the last program of causal attention at length 8192", bench_cpu_attention},
    {"cpu-reading", "a sum of 4096 terms, beside SQLite's printing of it", bench_reading},
    {"cpu-sum", "ten times the slice of a sum", bench_growth_of_sum},
    {"cpu-softmax", "ten times the slice of a softmax", bench_growth_of_softmax},
};

static bool names_group(const char *word, const struct group *group) {
    bool is_part = !strcmp(word, "cpu") || !strcmp(word, "gpu");
    return is_part ? text_starts_with(group->name, word) : !strcmp(group->name, word);
}

/* False if a word names none. */
static bool choose_groups(char **words, bool is_chosen[COUNT_OF(groups)]) {
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        is_chosen[i] = !*words;

    for (; *words; words++) {
        bool is_known = false;
        for (size_t i = 0; i < COUNT_OF(groups); i++)
            if (names_group(*words, &groups[i]))
                is_known = is_chosen[i] = true;
        if (!is_known)
            return false;
    }
    return true;
}

int main(int count, char **words) {
    (void)count;
    if (*setting("REPEATS"))
        repeats = (int)strtol(setting("REPEATS"), NULL, 10);

    bool is_chosen[COUNT_OF(groups)];
    if (!choose_groups(words + 1, is_chosen) || repeats < 1 || repeats > MAX_REPEATS) {
        printf("REPEATS is from 1 to %d, and ROWS are among: cpu gpu", MAX_REPEATS);
        for (size_t i = 0; i < COUNT_OF(groups); i++)
            printf(" %s", groups[i].name);
        printf("\n");
        return EXIT_FAILURE;
    }

    /* Rows are shown one by one, because the whole table takes minutes. */
    setvbuf(stdout, NULL, _IOLBF, 0);
    folder_enter();
    bool has_gpu = strstr(shell("tigertail doctor").out, "GPU backend");
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        if (!is_chosen[i])
            continue;

        printf("%s: %s\n", groups[i].name, groups[i].heading);
        if (has_gpu || !names_group("gpu", &groups[i]))
            groups[i].run();
        else
            printf("  skipped: it needs a GPU\n");
        shell("rm -f *.db");
    }

    folder_leave();
    return has_failed;
}
