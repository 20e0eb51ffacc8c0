/* Rows of decimal numbers to float32, for the host's readers of PCD and PLY text. No locale has a say. */
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <strings.h>

enum { MOST_DIGITS = 19, EXACT_POWER = 22, MOST_EXPONENT = 9999 };

static const double POWERS[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};

static int is_digit(char c) { return (unsigned)(c - '0') < 10; }
static int is_blank(char c) { return c == ' ' || c == '\t' || c == '\r'; }
static int ends_row(char c) { return c == '\n' || c == '#' || c == 0; }

static const char *digits(const char *at, uint64_t *value) {
    for (; is_digit(*at); at++) {
        *value = *value * 10 + (uint64_t)(*at - '0');
    }
    return at;
}

/* The leading digits of a number that has too many for 64 bits. Those that are dropped raise the power. */
static uint64_t leading_digits(const char *at, const char *end, int64_t *power) {
    uint64_t value = 0;
    for (int kept = 0; at < end; at++) {
        if (*at != '.' && kept < MOST_DIGITS) {
            value = value * 10 + (uint64_t)(*at - '0');
            kept += value > 0;
        } else {
            *power += *at != '.';
        }
    }
    return value;
}

static const char *word(const char *at, double *value) {
    *value = strncasecmp(at, "nan", 3) ? INFINITY : NAN;
    return !strncasecmp(at, "infinity", 8) ? at + 8 : !strncasecmp(at, "inf", 3) || isnan(*value) ? at + 3 : NULL;
}

/* Returns the end of the number, or NULL if there is none. */
static const char *unsigned_number(const char *start, double *value) {
    uint64_t mantissa = 0;
    const char *point = digits(start, &mantissa), *at = point;
    int64_t power = 0;
    if (*point == '.') {
        at = digits(point + 1, &mantissa);
        power = point + 1 - at;
    }
    int64_t count = (point - start) - power;
    if (count == 0) {
        return word(start, value);
    }
    if (count > MOST_DIGITS) {
        mantissa = leading_digits(start, at, &power);
    }
    if ((*at | 0x20) == 'e') {
        int64_t sign = at[1] == '-' ? -1 : 1, exponent = 0;
        at += 1 + (at[1] == '-' || at[1] == '+');
        if (!is_digit(*at)) {
            return NULL;
        }
        for (; is_digit(*at); at++) {
            exponent = exponent > MOST_EXPONENT ? exponent : exponent * 10 + (*at - '0');
        }
        power += sign * exponent;
    }
    double number = (double)mantissa;
    for (; power > EXACT_POWER; power -= EXACT_POWER) {
        number *= POWERS[EXACT_POWER];
    }
    for (; power < -EXACT_POWER; power += EXACT_POWER) {
        number /= POWERS[EXACT_POWER];
    }
    *value = power < 0 ? number / POWERS[-power] : number * POWERS[power];
    return at;
}

/* Returns the end of the row's first `columns` words, or NULL if it lacks one or a wanted one is no number. */
static const char *row(const char *at, const int32_t *places, uint32_t columns, float *out) {
    for (uint32_t column = 0; column < columns; column++) {
        if (ends_row(*at)) {
            return NULL;
        }
        if (places[column] < 0) {
            while (!is_blank(*at) && !ends_row(*at)) {
                at++;
            }
        } else {
            double value, sign = *at == '-' ? -1 : 1;
            at = unsigned_number(at + (*at == '-' || *at == '+'), &value);
            if (!at || !(is_blank(*at) || ends_row(*at))) {
                return NULL;
            }
            out[places[column]] = (float)(sign * value);
        }
        while (is_blank(*at)) {
            at++;
        }
    }
    return at;
}

/* Reads up to `rows` rows of NUL-ended text into `out`, which has `width` numbers a row. `places` says where each of
 * a row's first `columns` words goes, or is -1 for one that is not wanted. Blank lines and comments are passed over.
 * Returns the rows that were read; `stop` is where the next one starts. */
uint32_t gf_read_rows(const char *text, const int32_t *places, uint32_t columns, float *out, uint32_t width,
                      uint32_t rows, size_t *stop) {
    const char *at = text;
    uint32_t read = 0;
    while (read < rows && *at) {
        while (is_blank(*at)) {
            at++;
        }
        if (!ends_row(*at)) {
            const char *end = row(at, places, columns, out + (size_t)read * width);
            if (!end) {
                break;
            }
            at = end;
            read++;
        }
        while (*at && *at++ != '\n') {}
    }
    *stop = (size_t)(at - text);
    return read;
}
