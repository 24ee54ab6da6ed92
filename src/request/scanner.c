#include "request/scanner.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

static const char *skip_space(struct scanner *scanner) {
    for (;;) {
        scanner->at += strspn(scanner->at, " \t\r\n");
        if (!text_starts_with(scanner->at,
                              "\xc2\xa0")) /* a no-break space, as pasted from a page */
            return scanner->at;
        scanner->at += 2;
    }
}

bool scan_accept(struct scanner *scanner, const char *token) {
    bool found = text_starts_with(skip_space(scanner), token);
    scanner->at += found ? strlen(token) : 0;
    return found;
}

bool scan_integer(struct scanner *scanner, int64_t *value) {
    const char *start = skip_space(scanner);
    char *end;
    if (!strspn(start + (*start == '-'), DIGITS))
        return false;
    errno = 0;
    *value = strtoll(start, &end, 10);
    if (!errno)
        scanner->at = end;
    return !errno;
}

/* By hand, since strtod follows the traced program's locale. */
bool scan_real(struct scanner *scanner, double *value) {
    const char *at = skip_space(scanner);
    long double digits = 0;
    int64_t exponent = 0, written = 0;
    if (!strspn(at + (*at == '.'), DIGITS))
        return false;
    for (bool is_fraction = false; strspn(at, DIGITS) || (*at == '.' && !is_fraction); at++) {
        exponent -= is_fraction;
        is_fraction |= *at == '.';
        digits = *at == '.' ? digits : digits * 10 + (*at - '0');
    }
    struct scanner power = {scanner->pool,
                            at + (*at == 'e' || *at == 'E' ? 1 + (at[1] == '+') : 0)};
    if (power.at != at && scan_integer(&power, &written))
        at = power.at;
    *value = (double)(digits * powl(10, (long double)exponent + (long double)written));
    scanner->at = at + (*at == 'f');
    return true;
}

const char *scan_name(struct scanner *scanner) {
    const char *start = skip_space(scanner);
    if (!strspn(start, LETTERS))
        return NULL;
    scanner->at += strspn(start, LETTERS DIGITS);
    return pool_string(scanner->pool, start, (size_t)(scanner->at - start));
}

bool scan_end(struct scanner *scanner) {
    return !*skip_space(scanner);
}
