/* A recurrence in the chunks of a huge row. A chunk turns the h before it into `gain * h + rest`, so its rehearsal
 * finds those two, and the same recurrence over the earlier chunks gives each one the h to start from.
 *
 * With floats that is only safe while h is finite and no factor makes it grow: a gain could overflow, or underflow and
 * come back, where h itself does not. Such a row is left whole to its first chunk. */
#include "ir/schedule/rewrites.h"

#include <math.h>

enum { REST, GAIN };

static loop_instr *number(const loop_rewriter *rewriter, serrate_dtype dtype, double value) {
    return loop_const(rewriter->program, dtype,
                      ir_convert(element_from_double(SERRATE_FLOAT64, value), SERRATE_FLOAT64, dtype));
}

static loop_instr *choose(const loop_rewriter *rewriter, loop_instr *condition, loop_instr *if_true,
                          loop_instr *if_false) {
    return loop_map(rewriter->program, IR_OP_SELECT, if_true->dtype, (loop_instr *[]){condition, if_true, if_false});
}

static loop_instr *put_recurrence(loop_rewriter *rewriter, loop_instr *item, loop_instr *factor, loop_instr *start,
                                  loop_instr *predicate) {
    return loop_put(rewriter, (loop_instr){.kind = LOOP_SCAN,
                                           .dtype = item->dtype,
                                           .op = IR_OP_ADD,
                                           .operand_count = start ? 3 : 2,
                                           .operands = (loop_instr *[]){item, factor, start},
                                           .predicate = predicate});
}

/* Subnormal numbers are very slow, and a gain would decay into them and stay there. Adding this keeps it above them. */
static double trickle_of(serrate_dtype dtype) {
    return dtype == SERRATE_FLOAT64 ? 0x1p-1000 : 0x1p-120;
}

/* Whether `value` is less than `limit` from zero, or else more. */
static loop_instr *compare_size(const loop_rewriter *rewriter, loop_instr *value, double limit, bool is_less) {
    loop_instr *size = loop_map(rewriter->program, IR_OP_ABS, value->dtype, &value);
    loop_instr *bound = number(rewriter, value->dtype, limit);
    return loop_compare(rewriter->program, IR_OP_LT, is_less ? size : bound, is_less ? bound : size);
}

void schedule_rehearse_recurrence(loop_rewriter *rewriter, const loop_instr *scan,
                                  loop_instr *parts[RECURRENCE_PARTS]) {
    serrate_dtype dtype = scan->dtype;
    loop_instr *item = loop_rewritten(rewriter, scan->operands[0]);
    loop_instr *factor = loop_rewritten(rewriter, scan->operands[1]);
    loop_instr *predicate = loop_rewritten(rewriter, scan->predicate);
    if (dtype_is_float(dtype))
        item = choose(rewriter, compare_size(rewriter, factor, 1, false), number(rewriter, dtype, NAN), item);
    parts[REST] = put_recurrence(rewriter, item, factor, NULL, predicate);
    parts[GAIN] = put_recurrence(rewriter, number(rewriter, dtype, trickle_of(dtype)), factor,
                                 number(rewriter, dtype, 1), predicate);
}

loop_instr *schedule_merge_recurrence(loop_rewriter *rewriter, loop_instr *const parts[RECURRENCE_PARTS]) {
    loop_instr *gain = parts[GAIN];
    if (dtype_is_float(gain->dtype))
        gain = choose(rewriter, compare_size(rewriter, gain, trickle_of(gain->dtype) * 0x1p32, true),
                      number(rewriter, gain->dtype, 0), gain);
    return put_recurrence(rewriter, parts[REST], gain, NULL, NULL);
}

loop_instr *schedule_can_split_recurrence(loop_rewriter *rewriter, loop_instr *total) {
    return compare_size(rewriter, total, INFINITY, true);
}

loop_instr *schedule_resume_recurrence(loop_rewriter *rewriter, const loop_instr *scan, loop_instr *start) {
    return put_recurrence(rewriter, loop_rewritten(rewriter, scan->operands[0]),
                          loop_rewritten(rewriter, scan->operands[1]), start,
                          loop_rewritten(rewriter, scan->predicate));
}
