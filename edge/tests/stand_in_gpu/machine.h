/* What translated PTX runs on. As on a GPU, an access that is misaligned or outside its space ends the launch. */
#ifndef MACHINE_H
#define MACHINE_H

#include <stdint.h>
#include <string.h>

typedef _Bool pred;
typedef uint8_t u8, b8;
typedef uint16_t u16, b16;
typedef uint32_t u32, b32;
typedef uint64_t u64, b64;
typedef int8_t s8;
typedef int16_t s16;
typedef int32_t s32;
typedef int64_t s64;

#define RUBBISH 0xA5
#define THREADS 256
#define STACK_BYTES (128 * 1024 + 192) /* uneven, or every stack's top would share a cache set */

extern u32 stand_in_thread, stand_in_block, stand_in_blocks;
extern u64 stand_in_memory, stand_in_memory_bytes, sink;
extern char stand_in_stacks[THREADS][STACK_BYTES];
extern char __start_shared_memory[], __stop_shared_memory[], __start_global_memory[], __stop_global_memory[];

void stand_in_barrier(void);
void stand_in_maybe_yield(void);

enum { GLOBAL = 1, SHARED = 2, LOCAL = 4 };
void *stand_in_check(u64 address, u64 bytes, int spaces);

static inline void *in_global(u64 address, u64 bytes) {
    const int is_plain = address % bytes == 0 && address - stand_in_memory < stand_in_memory_bytes;
    return is_plain ? (void *)address : stand_in_check(address, bytes, GLOBAL);
}

#define in_shared(address, bytes) stand_in_check(address, bytes, SHARED)
#define in_local(address, bytes) stand_in_check(address, bytes, LOCAL)
#define in_generic(address, bytes) stand_in_check(address, bytes, GLOBAL | SHARED | LOCAL)
#define in_param(address, bytes) (void *)(address)

#define as_float(bits) __builtin_bit_cast(float, (u32)(bits))
#define as_bits(value) __builtin_bit_cast(u32, (float)(value))

static inline s32 toward_zero(float value) {
    return value != value ? 0 : value >= 0x1p31f ? INT32_MAX : value <= -0x1p31f ? INT32_MIN : (s32)value;
}

static inline u32 permute(u32 low, u32 high, u32 choices) {
    u32 result = 0;
    for (int k = 0; k < 4; k++, choices >>= 4) {
        const s8 byte = (s8)(((u64)high << 32 | low) >> 8 * (choices & 7));
        result |= (u32)(u8)(choices & 8 ? byte >> 7 : byte) << 8 * k;
    }
    return result;
}

#endif
