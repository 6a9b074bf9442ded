/* The interpreter is the only device that CI has, so it is tested too: its values against ones worked out from the
 * PTX ISA, and each kind of fault that it is there to find. */
#include "tests/cuda/ptx/ptx.h"
#include "tests/support/testing.h"

#include <stdio.h>
#include <string.h>

enum { THREADS = 64, SEEDS = 8 };

typedef struct kernel_case {
    const char *body;  /* leaves its result in %x; %t is the thread, and `out` points to 8 bytes for each */
    uint64_t expected; /* in thread 5 */
    const char *fault;
    uint32_t block_count;
} kernel_case;

#define AT_OWN_SLOT "mov.u32 %a, table; mad.lo.u32 %b, %t, 4, %a; st.shared.u32 [%b], %t; "
#define FROM_SLOT(distance) "xor.b32 %b, %t, " #distance "; mad.lo.u32 %b, %b, 4, %a; ld.shared.u32 %x, [%b]; "
#define TEAM_OF_4 "and.b32 %c, %t, 28; shl.b32 %c, 15, %c; "

static kernel_case cases[] = {
    /* Integers */
    {"add.s32 %a, 2147483647, 1; cvt.s64.s32 %x, %a;", 0xFFFFFFFF80000000},
    {"mul.hi.s64 %x, -2, 3;", UINT64_MAX},
    {"mul.hi.u64 %x, -2, 3;", 2},
    {"mul.wide.u32 %x, -1, 2;", 0x1FFFFFFFE},
    {"mad.wide.s32 %x, -1, 2, 4294967296;", 0xFFFFFFFE},
    {"div.s64 %x, -7, 2;", (uint64_t)-3},
    {"rem.s64 %x, -7, 2;", (uint64_t)-1},
    {"div.s64 %x, -9223372036854775808, -1;", 0x8000000000000000},
    {"min.u64 %x, -1, 1;", 1},
    {"min.s64 %x, -1, 1;", UINT64_MAX},
    {"shl.b64 %x, 1, 64;", 0},
    {"shr.s64 %x, -8, 200;", UINT64_MAX},
    {"shr.u16 %x, -1, 8;", 0xFF},
    {"shf.l.wrap.b32 %x, 0x80000000, 1, 33;", 3},
    {"shf.r.clamp.b32 %x, 7, 9, 40;", 9},
    {"bfe.s64 %x, 0xF00, 8, 4;", UINT64_MAX},
    {"bfe.u32 %x, 0xF00, 9, 40;", 7},
    {"bfi.b32 %x, 0xAB, 0xFFFF, 4, 4;", 0xFFBF},
    {"prmt.b32 %x, 0x33228100, 0x77665544, 0x9147;", 0xFF814477},
    {"clz.b32 %x, 256;", 23},
    {"bfind.shiftamt.u32 %x, 256;", 23},
    {"brev.b32 %x, 3;", 0xC0000000},
    {"cvt.s64.s8 %x, 0x180;", (uint64_t)-128},
    {"cvt.sat.u8.s32 %x, 300;", 255},
    {"add.cc.u32 %a, -1, 1; addc.u32 %x, 0, 0;", 1},
    {"sub.cc.u32 %a, 0, 1; subc.u32 %x, 5, 0;", 4},
    {"mad.lo.cc.u32 %a, -1, -1, -1; madc.hi.u32 %x, -1, -1, 0;", 0xFFFFFFFF},
    {"mov.b64 {%a, %b}, 0x100000002; mov.b64 %x, {%b, %a};", 0x200000001},
    {"setp.lt.u32 %p, -1, 0; selp.b64 %x, 1, 2, %p; @!%p add.s64 %x, %x, 10;", 12},
    /* Floats */
    {"add.rn.f32 %x, 0f3F800000, 0f33800000;", 0x3F800000},
    {"add.rp.f32 %x, 0f3F800000, 0f00000001;", 0x3F800001},
    {"fma.rm.f32 %x, 0fBF800000, 0f00000001, 0f3F800000;", 0x3F7FFFFF},
    {"fma.rn.f32 %x, 0f3F800001, 0f3F800001, 0fBF800002;", 0x28800000},
    {"mul.rn.ftz.f32 %x, 0f80800000, 0f3F000000;", 0x80000000},
    {"div.rn.f32 %x, 0f00000000, 0f80000000;", 0x7FFFFFFF},
    {"min.f32 %x, 0f00000000, 0f80000000;", 0x80000000},
    {"max.f32 %x, 0f7FC00000, 0f3F800000;", 0x3F800000},
    {"max.NaN.f32 %x, 0f7FC00000, 0f3F800000;", 0x7FFFFFFF},
    {"copysign.f32 %x, 0fBF800000, 0f40000000;", 0xC0000000},
    {"setp.ne.f32 %p, 0f7FC00000, 0f00000000; selp.b64 %x, 1, 0, %p;", 0},
    {"setp.ltu.f32 %p, 0f7FC00000, 0f00000000; selp.b64 %x, 1, 0, %p;", 1},
    {"cvt.rni.f32.f32 %x, 0f40200000;", 0x40000000},
    {"cvt.rzi.s32.f32 %x, 0f7F800000;", 0x7FFFFFFF},
    {"cvt.rzi.u32.f32 %x, 0fBF800000;", 0},
    {"cvt.rzi.s32.f32 %x, 0f7FC00000;", 0},
    {"cvt.rzi.s64.f32 %x, 0f7FC00000;", 0x8000000000000000},
    {"cvt.rn.f32.s64 %x, 0x4000004000000001;", 0x5E800001},
    {"cvt.rn.f16.f32 %x, 0f477FF000;", 0x7C00},
    {"cvt.rz.f16.f32 %x, 0f47800000;", 0x7BFF},
    {"cvt.rn.f16.f32 %x, 0fB3000001;", 0x8001},
    {"cvt.rn.f16.f64 %x, 0d3FF0020000000001;", 0x3C01},
    {"cvt.rn.f16x2.f32 %x, 0f3F800000, 0fC0000000;", 0x3C00C000},
    {"cvt.f32.f16 %x, 0x0001;", 0x33800000},
    {"cvt.rn.bf16.f32 %x, 0f3F818000;", 0x3F82},
    /* Memory and calls */
    {"st.local.v2.b32 [own], {-1, 7}; ld.local.s8 %x, [own+3];", UINT64_MAX},
    {"mov.u64 %y, own; cvta.local.u64 %y, %y; st.u64 [%y+8], 9; ld.local.u64 %x, [own+8];", 9},
    {"ld.const.v2.u16 {%a, %x}, [constants];", 0x0003},
    {"ld.shared.u32 %x, [table];", 0xCBCBCBCB},
    {"st.shared.s32 [table], 99; bar.sync 0; sub.s32 %a, 0, %t; atom.shared.min.s32 %b, [table], %a; bar.sync 0; "
     "ld.shared.s32 %x, [table];",
     (uint64_t)-63},
    {"{ .param .b64 in; .param .b64 back; st.param.b64 [in], 21; call.uni (back), twice, (in); "
     "ld.param.b64 %x, [back]; }",
     42},
    /* Threads together */
    {AT_OWN_SLOT "bar.sync 0; " FROM_SLOT(32), 37},
    {TEAM_OF_4 AT_OWN_SLOT "bar.warp.sync %c; " FROM_SLOT(3), 6},
    {TEAM_OF_4 "mov.b32 %x, 0; shr.u32 %a, %t, 2; $again: shfl.sync.bfly.b32 %b, %t, 2, 31, %c; add.u32 %x, %x, %b; "
               "setp.ne.u32 %p, %a, 0; sub.u32 %a, %a, 1; @%p bra $again;",
     14},
    {"shfl.sync.up.b32 %x, %t, 2, 0x1C00, -1;", 5},
    {"shfl.sync.down.b32 %x, %t, 2, 0x1C1F, -1;", 7},
    {"shfl.sync.idx.b32 %x, %t, 2, 0x1C1F, -1;", 6},
    {"setp.lt.u32 %p, %t, 3; vote.sync.ballot.b32 %x, !%p, -1;", 0xFFFFFFF8},
    /* Faults */
    {"wmma.load.a %x;", .fault = "unknown instruction, at line 9: wmma.load.a %x;"},
    {"add.sat.s32 %x, 1, 2;", .fault = "unknown modifier"},
    {"mul.f32 %x, %a, %b;", .fault = "no rounding mode"},
    {"bra $nowhere;", .fault = "unknown label"},
    {"ld.global.u8 %x, [%out+512];", .fault = "out of bounds: 1 bytes at offset 512 of 512"},
    {"ld.global.u8 %x, [%out+-1];", .fault = "out of bounds"},
    {"ld.global.u8 %x, [0];", .fault = "out of bounds"},
    {"ld.global.u32 %x, [table];", .fault = "out of bounds"},
    {"st.shared.u32 [table+256], 0;", .fault = "out of bounds"},
    {"st.local.u8 [own+16], 0;", .fault = "out of bounds"},
    {"ld.global.v2.u32 {%a, %b}, [%out+4];", .fault = "misaligned"},
    {"ld.shared.u64 %x, [table];", .fault = "misaligned"},
    {"trap;", .fault = "a trap"},
    {"setp.ne.u32 %p, %t, 9; @%p bar.sync 0;", .fault = "do not all reach"},
    {"setp.ne.u32 %p, %t, 9; @%p bar.sync 0; @!%p bar.sync 0;", .fault = "different barriers"},
    {"setp.ne.u32 %p, %t, 9; @%p shfl.sync.bfly.b32 %x, %t, 1, 31, -1;", .fault = "do not all reach"},
    {TEAM_OF_4 "shfl.sync.bfly.b32 %x, %t, 4, 31, %c;", .fault = "outside its mask"},
    {"bar.warp.sync 15;", .fault = "not in its own mask"},
    {AT_OWN_SLOT FROM_SLOT(1), .fault = "a race"},
    {AT_OWN_SLOT "shfl.sync.bfly.b32 %c, %t, 1, 31, -1; " FROM_SLOT(1), .fault = "a race"},
    {AT_OWN_SLOT "bar.warp.sync -1; " FROM_SLOT(32), .fault = "a race"},
    {AT_OWN_SLOT "bar.sync 0; " FROM_SLOT(1) "mad.lo.u32 %b, %t, 4, %a; st.shared.u32 [%b], 99;", .fault = "a race"},
    {"mov.u32 %x, %ctaid.x;", .fault = "of another block wrote", .block_count = 2},
};

static bool run(const kernel_case *test, uint64_t seed, uint64_t *result, ptx_fault *fault) {
    char text[2048];
    snprintf(
        text, sizeof text,
        ".version 7.0\n.target sm_80\n.address_size 64\n"
        ".const .align 4 .b8 constants[4] = {1, 2, 3};\n"
        ".func (.param .b64 y) twice(.param .b64 x) { .reg .b64 %%v; ld.param.b64 %%v, [x]; add.s64 %%v, %%v, %%v; "
        "st.param.b64 [y], %%v; ret; }\n"
        ".visible .entry k(.param .u64 out) { .shared .align 4 .b8 table[256]; .local .align 8 .b8 own[16];\n"
        ".reg .pred %%p; .reg .b32 %%a, %%b, %%c, %%t; .reg .b64 %%x, %%y, %%out;\n"
        "mov.u32 %%t, %%tid.x; ld.param.u64 %%out, [out];\n%s\n"
        "mad.wide.u32 %%y, %%t, 8, %%out; st.global.u64 [%%y], %%x; }\n",
        test->body);
    ptx_module *module = ptx_module_parse(text, fault);
    if (!module)
        return false;
    ptx_region out = ptx_region_create(THREADS * sizeof(uint64_t)), *regions[] = {&out};
    uint64_t address = ptx_region_address(0);
    ptx_launch launch = {ptx_module_kernel(module, "k"),
                         test->block_count ? test->block_count : 1,
                         THREADS,
                         &address,
                         sizeof address,
                         regions,
                         1,
                         seed};
    bool has_run = ptx_run(&launch, fault);
    memcpy(result, out.bytes + 5 * sizeof *result, sizeof *result);
    ptx_region_destroy(&out);
    ptx_module_destroy(module);
    return has_run;
}

static void ends_as_expected(void **state) {
    const kernel_case *test = *state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        ptx_fault fault = {"no fault"};
        uint64_t result = 0;
        bool has_run = run(test, seed, &result, &fault);
        if (test->fault ? has_run || !strstr(fault.message, test->fault) : !has_run)
            fail_msg("%s", fault.message);
        if (!test->fault)
            assert_int_equal(result, test->expected);
    }
}

int main(void) {
    struct CMUnitTest tests[COUNT_OF(cases)];
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        tests[i] = (struct CMUnitTest){cases[i].body, ends_as_expected, .initial_state = &cases[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
