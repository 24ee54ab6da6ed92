#include "report/report.h"

bool report_write(struct text *page, struct trace *bad, struct trace *good,
                  struct failure *failure) {
    (void)page, (void)bad, (void)good;
    return FAIL(failure, "report is not written yet");
}
