/* Rust has no `long double`. Values cross as 16 opaque bytes, and the conversions are the host's own. */

#include <float.h>
#include <math.h>
#include <string.h>

typedef struct {
    unsigned char bytes[16];
} Opaque;

_Static_assert(sizeof(long double) <= sizeof(Opaque), "a long double must fit");

static int (*host_parse)(const void *, long double *);
static void *(*host_format)(void *, long double, int);
static int (*host_reply)(void *, long double);

void hfe_ld_init(int (*get_api)(const char *, void *)) {
    get_api("RedisModule_StringToLongDouble", &host_parse);
    get_api("RedisModule_CreateStringFromLongDouble", &host_format);
    get_api("RedisModule_ReplyWithLongDouble", &host_reply);
}

static long double unwrap(const Opaque *opaque) {
    long double value;
    memcpy(&value, opaque, sizeof value);
    return value;
}

static void wrap(Opaque *out, long double value) { memcpy(out, &value, sizeof value); }

int hfe_ld_parse(const void *text, Opaque *out) {
    long double value = 0;
    int status = host_parse(text, &value);
    wrap(out, value);
    return status;
}

void *hfe_ld_format(const Opaque *value) {
    return host_format(NULL, unwrap(value), 1);
}

void hfe_ld_reply(void *ctx, const Opaque *value) { host_reply(ctx, unwrap(value)); }

void hfe_ld_add(const Opaque *a, int sign, const Opaque *b, Opaque *out) { wrap(out, unwrap(a) + sign * unwrap(b)); }

void hfe_ld_limit(int sign, Opaque *out) { wrap(out, sign * LDBL_MAX); }

int hfe_ld_less(const Opaque *a, const Opaque *b) { return unwrap(a) < unwrap(b); }

int hfe_ld_finite(const Opaque *value) { return isfinite(unwrap(value)); }
