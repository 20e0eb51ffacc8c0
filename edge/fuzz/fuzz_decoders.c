/* libFuzzer's entry to the scanners' decoders and to the parser of rows of numbers. The first byte says which. */
#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "gf_lidar.h"

enum { TEXT = 3, KIND_MASK = 3, RIGHT_SUMS = 4, HEAD = 3, LD06_PACKET = 47, CAPSULE = 84, ANNOUNCEMENT = 7, ROWS = 8 };

uint32_t gf_read_rows(const char *text, const int32_t *places, uint32_t columns, float *out, uint32_t width,
                      uint32_t rows, size_t *stop);

/* The search would seldom find a packet's checksum by itself. */
__attribute__((no_sanitize("coverage"))) static void put_sums(gf_lidar_kind kind, uint8_t *bytes, size_t count) {
    size_t size = kind == GF_LIDAR_LD06 ? LD06_PACKET : CAPSULE;
    for (size_t at = kind == GF_LIDAR_LD06 ? 0 : ANNOUNCEMENT; at + size <= count; at += size) {
        uint8_t sum = 0, *packet = bytes + at;
        if (kind == GF_LIDAR_LD06) {
            for (size_t bit = 0; bit < 8 * (size - 1); bit++) {
                sum ^= bit % 8 ? 0 : packet[bit / 8];
                sum = (uint8_t)(sum << 1 ^ (sum & 0x80 ? 0x4D : 0));
            }
            packet[size - 1] = sum;
        } else {
            for (size_t place = 2; place < size; place++) {
                sum ^= packet[place];
            }
            packet[0] = 0xA0 | (sum & 15);
            packet[1] = 0x50 | sum >> 4;
        }
    }
}

static void decode(gf_lidar_kind kind, uint32_t beams, const uint8_t *bytes, uint32_t count) {
    gf_lidar lidar;
    uint16_t *memory = malloc(2 * beams * sizeof *memory);
    gf_lidar_init(&lidar, kind, memory, beams);
    for (uint32_t at = 0, turns = 0; at < count; turns = lidar.turns) {
        uint32_t used = gf_lidar_feed(&lidar, bytes + at, count - at);
        const uint16_t *turn = gf_lidar_turn(&lidar);
        assert(used > 0 && used <= count - at);
        assert(turn ? lidar.turns > turns && (turn == memory || turn == memory + beams) : used == count - at);
        at += used;
    }
    free(memory);
}

static void parse(const char *text, size_t length, uint32_t columns) {
    const int32_t places[] = {0, -1, 2, 1};
    float *out = malloc(ROWS * 3 * sizeof *out);
    size_t stop;
    uint32_t read = gf_read_rows(text, places, columns, out, 3, ROWS, &stop);
    assert(read <= ROWS && stop <= length);
    if (read > 0 && strchr("+-.0123456789", text[0])) {
        float wanted = strtof(text, NULL); /* the C library is the reference, to a unit in the last place */
        assert(isnan(wanted) ? isnan(out[0]) : nextafterf(out[0], wanted) == wanted);
    }
    free(out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < HEAD) {
        return 0;
    }
    uint32_t kind = data[0] & KIND_MASK, number = data[1] | (uint32_t)data[2] << 8, count = (uint32_t)size - HEAD;
    uint8_t *bytes = calloc(count + (kind == TEXT), 1);
    memcpy(bytes, data + HEAD, count);
    if (kind == TEXT) {
        parse((const char *)bytes, count, 1 + number % 4);
    } else {
        if (data[0] & RIGHT_SUMS) {
            put_sums((gf_lidar_kind)kind, bytes, count);
        }
        decode((gf_lidar_kind)kind, 1 + number % 32000, bytes, count);
    }
    free(bytes);
    return 0;
}
