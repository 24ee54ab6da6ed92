/* Measures tigertail beside its peers, and prints a table. Each figure is the least of a few runs.
 * The GPU's part is left out where there is none; `bench cpu` and `bench gpu` run one part. */
#include <fcntl.h>
#include <glob.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system.h"
#include "support/support.h"

enum { REPEATS = 5, SIDE = 512 };
#define ELEMENT "tigertail run -f --trace-elem 300,200 "

struct cost {
    double wall, timed, megabytes; /* the second is what the program itself reports */
};

static double number_after(const char *text, const char *label) {
    return strstr(text, label) ? strtod(strstr(text, label) + strlen(label), NULL) : (double)NAN;
}

static struct cost measure(int repeats, const char *command) {
    struct cost least = {(double)INFINITY, (double)INFINITY, (double)INFINITY};
    const char *line = pool_format(
        &test_pool, "PATH=\"$BUILT/bin:$PROGRAMS:$PATH\"; %s >/dev/null 2>errors", command);
    while (repeats--) {
        struct rusage usage;
        double started = clock_seconds();
        pid_t child = fork();
        if (!child)
            _exit(execl("/bin/sh", "sh", "-c", line, (char *)NULL));
        wait4(child, NULL, 0, &usage);
        least = (struct cost){fmin(least.wall, clock_seconds() - started),
                              fmin(least.timed, number_after(read_text("errors"), "timed:")),
                              fmin(least.megabytes, (double)usage.ru_maxrss / 1024)};
    }
    return least;
}

static void show(const char *what, double figure, const char *unit, double limit, bool is_floor) {
    printf("%-58s %9.2f %-3s", what, figure, unit);
    if (!isnan(limit))
        printf("  %s %.2f: %s", is_floor ? "at least" : "at most", limit,
               (is_floor ? figure >= limit : figure <= limit) ? "met" : "MISSED");
    printf("\n");
    fflush(stdout);
}

static void show_plain(const char *what, double figure, const char *unit) {
    show(what, figure, unit, (double)NAN, false);
}

static int compare_times(const void *a, const void *b) {
    return ORDER(*(const double *)a, *(const double *)b);
}

/* The host's load shows in a record pass, so this is a median. */
static double time_passes(void) {
    double times[3 * REPEATS];
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        measure(1, ELEMENT "-- timed gemm 4096");
        times[i] =
            strtod(query("trace.db", "SELECT value FROM info WHERE key = 'pass_seconds'"), NULL);
    }
    qsort(times, COUNT_OF(times), sizeof *times, compare_times);
    return times[COUNT_OF(times) / 2];
}

static void measure_gpu(void) {
    struct stat trace;
    struct cost plain = measure(REPEATS, "timed gemm 4096"),
                printed = measure(REPEATS, "timed_printf gemm 4096");
    struct cost cold = measure(2, "CUDA_CACHE_DISABLE=1 " ELEMENT "-- timed gemm 4096"),
                traced = measure(REPEATS + 1, ELEMENT "-- timed gemm 4096");
    double passes = time_passes();
    stat("trace.db", &trace);
    printf("%s, register-tiled SGEMM at 4096 cubed\n",
           query("trace.db", "SELECT value FROM info WHERE key = 'device'"));
    show_plain("untraced launch", plain.timed * 1e3, "ms");
    show_plain("untraced process", plain.wall * 1e3, "ms");
    show_plain("guarded printf: launch, times untraced", printed.timed / plain.timed, "");
    show_plain("memcheck: launch, times untraced",
               measure(1, "compute-sanitizer timed gemm 4096").timed / plain.timed, "");
    show_plain("racecheck at 1024 cubed: launch, times untraced",
               measure(1, "timeout 60 compute-sanitizer --tool racecheck timed gemm 1024").timed /
                   measure(2, "timed gemm 1024").timed,
               "");
    show("all passes and the real launch, times untraced", 1 + passes / plain.timed, "", 6, false);
    show_plain("time added around the launch", (traced.timed - plain.timed) * 1e3, "ms");
    show("wall time added, module cached", (traced.wall - plain.wall) * 1e3, "ms",
         (printed.wall - plain.wall) * 1e3, false);
    show("wall time added, cold cache", (cold.wall - plain.wall) * 1e3, "ms", 2e3 * plain.wall,
         false);
    show("host memory added", traced.megabytes - plain.megabytes, "MB", 256, false);
    show("the trace", (double)trace.st_size / 1e6, "MB", 4, false);
    struct cost flood = measure(REPEATS, "timed launches 10000"),
                listed = measure(REPEATS, "tigertail run -f -- timed launches 10000");
    show("10,000 untraced launches: their loop, times untraced", listed.timed / flood.timed, "",
         1.5, false);
    show("10,000 untraced launches: the process, times untraced", listed.wall / flood.wall, "", 1.5,
         false);
    plain = measure(2, "timed gemm 16384");
    show("16384 cubed: wall time added",
         (measure(2, ELEMENT "-- timed gemm 16384").wall - plain.wall) * 1e3, "ms",
         (measure(1, "timed_printf gemm 16384").wall - plain.wall) * 1e3 / 5, false);
    printf("16384 cubed: complete, reproduced, terms: %s\n",
           query("trace.db",
                 "SELECT complete, reproduced, (SELECT count(*) FROM terms) FROM elements"));
}

static double time_triple_loop(void) {
    static float a[SIDE * SIDE], b[SIDE * SIDE], c[SIDE * SIDE];
    static float *volatile matrices[] = {a, b, c}; /* so that the work can't be left out */
    float *left = matrices[0], *right = matrices[1], *out = matrices[2];
    double least = (double)INFINITY;
    for (int i = 0; i < SIDE * SIDE; i++)
        left[i] = right[i] = (float)(i % 7);
    for (int repeat = 0; repeat < REPEATS; repeat++) {
        double started = clock_seconds();
        for (volatile int element = 0; element < SIDE * SIDE; element++) {
            const float *row = left + (ptrdiff_t)(element / SIDE) * SIDE,
                        *column = right + element % SIDE;
            float sum = 0;
            for (ptrdiff_t k = 0; k < SIDE; k++)
                sum += row[k] * column[k * SIDE];
            out[element] = sum;
        }
        least = fmin(least, clock_seconds() - started);
    }
    return least;
}

static void measure_reading(void) {
    glob_t queries;
    struct cost short_sum = measure(
        REPEATS, "tigertail run --backend cpu -f --trace-elem 5,7 -- sgemm_tiled m=16 n=16 k=4096");
    shell("tigertail run --backend cpu -f --trace-elem 5,7 -o other.db -- sgemm_naive m=16 n=16 "
          "k=4096");
    double dump = measure(REPEATS, "sqlite3 trace.db .dump").wall;
    if (!shell("sqlite3 -version").status &&
        !glob(pool_format(&test_pool, "%s/trace/queries/*.sql", setting("ROOT")), 0, NULL,
              &queries)) {
        show_plain("K = 4096: sqlite3 .dump", dump * 1e3, "ms");
        show("why, times .dump", measure(REPEATS, "tigertail why").wall / dump, "", 3, false);
        show("diff, times .dump", measure(REPEATS, "tigertail diff other.db trace.db").wall / dump,
             "", 3, false);
        for (size_t i = 0; i < queries.gl_pathc; i++)
            show(pool_format(&test_pool, "%s, times .dump", text_base_name(queries.gl_pathv[i])),
                 measure(REPEATS,
                         pool_format(&test_pool,
                                     "sqlite3 -cmd \"attach 'other.db' as other\" trace.db <'%s'",
                                     queries.gl_pathv[i]))
                         .wall /
                     dump,
                 "", 3, false);
    }
    struct cost short_diff = measure(REPEATS, "tigertail diff trace.db trace.db");
    struct cost
        long_sum = measure(
            REPEATS,
            "tigertail run --backend cpu -f --trace-elem 5,7 -- sgemm_tiled m=16 n=16 k=40960"),
        long_diff = measure(REPEATS, "tigertail diff trace.db trace.db");
    show("ten times the K: time of run", long_sum.wall / short_sum.wall, "", 12, false);
    show("ten times the K: memory of run", long_sum.megabytes / short_sum.megabytes, "", 12, false);
    show("ten times the K: time of diff", long_diff.wall / short_diff.wall, "", 12, false);
    show("ten times the K: memory of diff", long_diff.megabytes / short_diff.megabytes, "", 12,
         false);
}

static void measure_cpu(void) {
    const char *traced = ELEMENT "--backend cpu -- sgemm_tiled m=512 n=512 k=512 terms=10000";
    double loop = time_triple_loop(),
           one = measure(REPEATS, pool_format(&test_pool, "taskset -c 0 %s", traced)).wall;
    printf("the CPU backend, tiled SGEMM at 512 cubed\n");
    show_plain("a scalar triple loop in C", loop * 1e3, "ms");
    show("traced on one core, times the loop", one / loop, "", 10, false);
    show("two cores, times as fast",
         one / measure(REPEATS, pool_format(&test_pool, "taskset -c 0,1 %s", traced)).wall, "", 1.7,
         true);
    measure_reading();
}

int main(int count, char **words) {
    const char *part = count > 1 ? words[1] : "";
    folder_enter();
    if (strcmp(part, "cpu") != 0 && strstr(shell("tigertail doctor").out, "GPU backend"))
        measure_gpu();
    else
        printf("skipped: the GPU's figures\n");
    if (strcmp(part, "gpu") != 0)
        measure_cpu();
    folder_leave();
    return 0;
}
