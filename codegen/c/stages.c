/* A loop program as C. A value that is used once is written where it is used, and any other gets a variable that is
 * numbered like its instruction. */
#include "codegen/c/stages.h"

#include "codegen/c/expression.h"

#include <inttypes.h>

enum {
    LONGEST_INLINED = 48, /* characters */
    /* A float sum moves its subtotal into a double after this many items, so that its error does not grow. */
    SUBTOTAL_ITEMS = 64,
};

typedef struct written {
    c_expression value;
    int use_count;
    bool is_used_inside; /* by another loop than its own */
    bool is_stored_to;   /* of an address */
    bool is_waiting;     /* its one use is still to come, and it has no variable */
} written;

typedef struct writer {
    arena *arena;
    text *out;
    written *instrs;         /* by id */
    loop_instr_list waiting; /* all that are, and some that were */
    int indent;
    bool reads_frame, reads_task;
} writer;

#define LINE(to, format, ...) text_append((to)->out, "%*s" format "\n", 4 * (to)->indent, "", __VA_ARGS__)

static bool is_carried(const loop_instr *instr) {
    return instr->kind == LOOP_FOLD || loop_is_carry(instr);
}

/* --- Which values are needed --- */

static bool has_effect(const loop_instr *instr) {
    return instr->inner || instr->kind == LOOP_STORE || instr->kind == LOOP_SORT || instr->kind == LOOP_CHECK;
}

static void count_use(writer *to, const loop_instr *user, const loop_instr *value) {
    if (!value)
        return;
    to->instrs[value->id].use_count++;
    to->instrs[value->id].is_used_inside |= value->loop != user->loop;
}

/* Users come after what they use, so going backwards leaves out all that is dead. */
static void count_uses(writer *to, const loop *loop) {
    for (int i = loop->instrs.count - 1; i >= 0; i--) {
        const loop_instr *instr = loop->instrs.items[i];
        bool is_used = to->instrs[instr->id].use_count > 0;
        if (instr->inner) {
            count_uses(to, instr->inner);
            count_use(to, instr->inner->index, instr->inner->length);
        }
        if (!is_used && !has_effect(instr))
            continue;
        for (int j = instr->kind == LOOP_CHECK && !is_used; j < instr->operand_count; j++)
            count_use(to, instr, instr->operands[j]);
        count_use(to, instr, instr->predicate);
        if (instr->kind == LOOP_STORE)
            to->instrs[instr->operands[0]->id].is_stored_to = true;
    }
}

/* --- Values --- */

static c_expression take(writer *to, const loop_instr *instr) {
    to->instrs[instr->id].is_waiting = false;
    return to->instrs[instr->id].value;
}

static c_expression declare(writer *to, serrate_dtype dtype, const char *name, c_expression value) {
    LINE(to, "const %s %s = %s;", c_type(to->arena, dtype), name, value.chars);
    return (c_expression){name, .size_limits = value.size_limits};
}

static void give_variable(writer *to, const loop_instr *instr) {
    c_expression value = take(to, instr);
    to->instrs[instr->id].value = declare(to, instr->dtype, arena_format(to->arena, "v%d", instr->id), value);
}

static void define(writer *to, const loop_instr *instr, c_expression value) {
    written *own = &to->instrs[instr->id];
    own->value = value;
    if (own->use_count > 1 || own->is_used_inside || strlen(value.chars) > LONGEST_INLINED) {
        give_variable(to, instr);
        return;
    }
    own->is_waiting = true;
    LIST_PUSH(to->arena, to->waiting, (loop_instr *)instr);
}

/* Before memory changes, what is to be read from it is. */
static void finish_reading(writer *to) {
    for (int i = 0; i < to->waiting.count; i++) {
        const written *own = &to->instrs[to->waiting.items[i]->id];
        if (own->is_waiting && own->value.reads_memory)
            give_variable(to, to->waiting.items[i]);
    }
    to->waiting = (loop_instr_list){0};
}

/* `value` where the predicate holds, and zero elsewhere. */
static c_expression or_zero(writer *to, const loop_instr *instr, c_expression value) {
    if (!instr->predicate)
        return value;
    c_expression choices[] = {take(to, instr->predicate), value, c_constant(to->arena, instr->dtype, 0)};
    c_expression chosen = c_apply(to->arena, IR_OP_SELECT, instr->dtype, instr->dtype, choices);
    chosen.size_limits = value.size_limits;
    return chosen;
}

static c_expression apply(writer *to, ir_op op, serrate_dtype dtype, c_expression a, c_expression b) {
    return c_apply(to->arena, op, dtype, dtype, (c_expression[]){a, b});
}

static c_expression convert(writer *to, c_expression value, serrate_dtype from, serrate_dtype dtype) {
    return c_apply(to->arena, IR_OP_CAST, from, dtype, &value);
}

static c_expression map(writer *to, const loop_instr *instr) {
    c_expression operands[3];
    for (int i = 0; i < instr->operand_count; i++)
        operands[i] = take(to, instr->operands[i]);
    serrate_dtype dtype = instr->operands[instr->operand_count - 1]->dtype;
    return or_zero(to, instr, c_apply(to->arena, instr->op, dtype, instr->dtype, operands));
}

/* Opens the block of what happens only where the predicate holds. */
static void begin_if(writer *to, const char *condition) {
    if (!condition)
        return;
    LINE(to, "if (%s) {", condition);
    to->indent++;
}

static void end_block(writer *to, bool is_open) {
    if (!is_open)
        return;
    to->indent--;
    LINE(to, "%s", "}");
}

static const char *condition_of(writer *to, const loop_instr *instr) {
    return instr->predicate ? take(to, instr->predicate).chars : NULL;
}

/* --- Memory --- */

static c_expression slot(writer *to, const loop_instr *instr) {
    to->reads_frame = true;
    c_expression word = {arena_format(to->arena, "frame[%" PRId64 "]", instr->number)};
    return instr->dtype == SERRATE_INT64 ? word : c_apply(to->arena, IR_OP_BITCAST, SERRATE_INT64, instr->dtype, &word);
}

static void write_address(writer *to, const loop_instr *instr) {
    written *own = &to->instrs[instr->id];
    const char *role = own->is_stored_to ? "out" : instr->is_values ? "in" : "offsets";
    const char *type =
        arena_format(to->arena, "%s%s *", own->is_stored_to ? "" : "const ", c_stored_type(to->arena, instr->dtype));
    own->value = (c_expression){arena_format(to->arena, "%s%d", role, instr->id)};
    LINE(to, "%sconst %s = (%s)(intptr_t)frame[%" PRId64 "];", type, own->value.chars, type, instr->number);
    to->reads_frame = true;
}

static void write_scratch(writer *to, const loop_instr *instr) {
    const char *size = arena_format(to->arena, "%" PRId64, serrate_dtype_size(instr->dtype));
    for (int i = 0; i < instr->operand_count; i++)
        size = arena_format(to->arena, "size_product(%s, %s)", size, take(to, instr->operands[i]).chars);
    const char *name = arena_format(to->arena, "scratch%d", instr->id);
    const char *type = c_stored_type(to->arena, instr->dtype);
    LINE(to, "%s *const %s = (%s *)stage_scratch(task, %" PRId64 ", %s);", type, name, type, instr->number, size);
    LINE(to, "if (!%s)", name);
    LINE(to, "%s", "    return STAGE_NO_MEMORY;");
    to->instrs[instr->id].value = (c_expression){name};
    to->reads_task = true;
}

static c_expression element_of(writer *to, const loop_instr *access) {
    const char *address = take(to, access->operands[0]).chars;
    return (c_expression){arena_format(to->arena, "%s[%s]", address, take(to, access->operands[1]).chars),
                          .reads_memory = true};
}

static c_expression load(writer *to, const loop_instr *instr) {
    const loop_instr *address = instr->operands[0];
    c_expression value = element_of(to, instr);
    value.size_limits = address->kind == LOOP_ADDRESS && !address->is_values && instr->dtype == SERRATE_INT64;
    if (instr->dtype == SERRATE_BOOL)
        value = convert(to, value, SERRATE_UINT8, SERRATE_BOOL);
    return or_zero(to, instr, value);
}

static void write_store(writer *to, const loop_instr *store) {
    c_expression place = element_of(to, store);
    c_expression value = take(to, store->operands[2]);
    if (store->accumulates)
        value = apply(to, store->op, store->dtype, place, value);
    const char *condition = condition_of(to, store);
    finish_reading(to);
    begin_if(to, condition);
    LINE(to, "%s = %s;", place.chars, value.chars);
    end_block(to, condition);
}

static void write_sort(writer *to, const loop_instr *sort) {
    const char *operands[3];
    for (int i = 0; i < 3; i++)
        operands[i] = take(to, sort->operands[i]).chars;
    finish_reading(to);
    LINE(to, "task->sort(%s, %s, %s);", operands[0], operands[1], operands[2]);
}

static void write_check(writer *to, const loop_instr *check) {
    c_expression fails = {arena_format(to->arena, "!%s", c_operand(to->arena, take(to, check->operands[1])))};
    if (check->predicate)
        fails = apply(to, IR_OP_AND, SERRATE_BOOL, take(to, check->predicate), fails);
    begin_if(to, fails.chars);
    for (int i = 0; i < check->operand_count - 2; i++) {
        bool is_detail = i < check->detail_count;
        LINE(to, "task->%s[%d] = %s;", is_detail ? "details" : "place", is_detail ? i : i - check->detail_count,
             take(to, check->operands[2 + i]).chars);
        to->reads_task = true;
    }
    LINE(to, "return %" PRId64 "; /* the plan has this check's message */", check->number + 1);
    end_block(to, true);
    if (to->instrs[check->id].use_count > 0)
        define(to, check, take(to, check->operands[0]));
}

/* --- Folds, scans and counts --- */

static c_expression state_of(const writer *to, const loop_instr *instr, int part) {
    const char *role = instr->kind == LOOP_KEPT ? "kept" : instr->kind == LOOP_SCAN ? "scan" : "fold";
    const char *name = arena_format(to->arena, "%s%d", role, instr->id);
    return (c_expression){instr->combiner ? arena_format(to->arena, "%s_%d", name, part) : name,
                          .size_limits = instr->kind == LOOP_KEPT};
}

static bool has_subtotals(const loop_instr *instr) {
    const loop_instr *length = instr->loop->length;
    return instr->kind == LOOP_FOLD && instr->op == IR_OP_ADD && dtype_is_float(instr->dtype) &&
           !(length && length->kind == LOOP_CONST && length->number <= SUBTOTAL_ITEMS);
}

static void write_initial_state(writer *to, const loop_instr *instr) {
    for (int part = 0; part < loop_part_count(instr); part++) {
        serrate_dtype dtype = loop_part_dtype(instr, part);
        element bits = instr->combiner ? instr->combiner->init[part] : ir_identity(instr->op, dtype);
        LINE(to, "%s %s = %s;", c_type(to->arena, dtype), state_of(to, instr, part).chars,
             c_constant(to->arena, dtype, bits).chars);
    }
    if (has_subtotals(instr))
        LINE(to, "double subtotals%d = 0;", instr->id);
}

static bool reads_variable(const ir_formula *formula, int number) {
    for (int i = 0; i < formula->line_count; i++)
        if (formula->lines[i].kind == IR_VARIABLE && formula->lines[i].bits == number)
            return true;
    return false;
}

/* Every line gets a variable, so that no part of the state is read after it has changed. */
static void write_tuple_step(writer *to, const loop_instr *fold) {
    const ir_formula *formula = fold->merges ? fold->combiner->merge : fold->combiner->step;
    int part_count = loop_part_count(fold);
    for (int i = 0; i < part_count + fold->operand_count; i++)
        if (!reads_variable(formula, i))
            LINE(to, "(void)%s;",
                 c_operand(to->arena,
                           i < part_count ? state_of(to, fold, i) : take(to, fold->operands[i - part_count])));
    c_expression values[IR_MAX_FORMULA_LINES] = {0};
    for (int i = 0; i < formula->line_count; i++) {
        const ir_formula_line *line = &formula->lines[i];
        c_expression operands[] = {values[line->operands[0]], values[line->operands[1]], values[line->operands[2]]};
        if (line->kind == IR_CONST)
            values[i] = c_constant(to->arena, line->dtype, line->bits);
        else if (line->kind == IR_MAP)
            values[i] = c_apply(to->arena, line->op, ir_formula_operand_dtype(formula, line), line->dtype, operands);
        else
            values[i] = line->bits < part_count ? state_of(to, fold, (int)line->bits)
                                                : take(to, fold->operands[line->bits - part_count]);
        if (line->kind != IR_CONST)
            values[i] = declare(to, line->dtype, arena_format(to->arena, "t%d_%d", fold->id, i), values[i]);
    }
    for (int part = 0; part < part_count; part++)
        LINE(to, "%s = %s;", state_of(to, fold, part).chars, values[formula->results[part]].chars);
}

static c_expression next_state(writer *to, const loop_instr *instr) {
    c_expression state = state_of(to, instr, 0);
    if (instr->kind == LOOP_KEPT)
        return apply(to, IR_OP_ADD, SERRATE_INT64, state, c_constant(to->arena, SERRATE_INT64, 1));
    if (instr->operand_count > 1)
        state = apply(to, IR_OP_MUL, instr->dtype, state, take(to, instr->operands[1]));
    return apply(to, instr->op, instr->dtype, state, take(to, instr->operands[0]));
}

static void write_step(writer *to, const loop_instr *instr) {
    c_expression state = state_of(to, instr, 0);
    to->instrs[instr->id].value = state;
    if (instr->kind == LOOP_KEPT)
        give_variable(to, instr);
    const char *condition = condition_of(to, instr);
    begin_if(to, condition);
    if (instr->combiner)
        write_tuple_step(to, instr);
    else
        LINE(to, "%s = %s;", state.chars, next_state(to, instr).chars);
    end_block(to, condition);
    if (!has_subtotals(instr))
        return;
    begin_if(to,
             arena_format(to->arena, "i%d %% %d == %d", instr->loop->index->id, SUBTOTAL_ITEMS, SUBTOTAL_ITEMS - 1));
    LINE(to, "subtotals%d += %s;", instr->id, convert(to, state, instr->dtype, SERRATE_FLOAT64).chars);
    LINE(to, "%s = 0;", state.chars);
    end_block(to, true);
}

static void write_total(writer *to, const loop_instr *total) {
    const loop_instr *fold = total->operands[0];
    c_expression state = to->instrs[total->id].value = state_of(to, fold, (int)total->number);
    if (!has_subtotals(fold))
        return;
    c_expression sum =
        apply(to, IR_OP_ADD, SERRATE_FLOAT64, (c_expression){arena_format(to->arena, "subtotals%d", fold->id)},
              convert(to, state, fold->dtype, SERRATE_FLOAT64));
    define(to, total, convert(to, sum, SERRATE_FLOAT64, fold->dtype));
}

/* --- Loops --- */

static void write_body(writer *to, const loop *loop);

static void write_loop(writer *to, const loop *loop) {
    finish_reading(to);
    for (int i = 0; i < loop->instrs.count; i++)
        if (is_carried(loop->instrs.items[i]) && to->instrs[loop->instrs.items[i]->id].use_count > 0)
            write_initial_state(to, loop->instrs.items[i]);
    const char *index = arena_format(to->arena, "i%d", loop->index->id);
    to->instrs[loop->index->id].value = (c_expression){index, .size_limits = 1};
    to->reads_task |= !loop->length;
    LINE(to, "for (int64_t %s = %s; %s < %s; %s++) {", index, loop->length ? "0" : "task->begin", index,
         loop->length ? c_operand(to->arena, take(to, loop->length)) : "task->end", index);
    to->indent++;
    write_body(to, loop);
    end_block(to, true);
}

static void write_instr(writer *to, const loop_instr *instr) {
    switch (instr->kind) {
    case LOOP_CONST: to->instrs[instr->id].value = c_constant(to->arena, instr->dtype, instr->number); break;
    case LOOP_SLOT: define(to, instr, slot(to, instr)); break;
    case LOOP_ADDRESS: write_address(to, instr); break;
    case LOOP_SCRATCH: write_scratch(to, instr); break;
    case LOOP_FOR: write_loop(to, instr->inner); break;
    case LOOP_MAP: define(to, instr, map(to, instr)); break;
    case LOOP_LOAD: define(to, instr, load(to, instr)); break;
    case LOOP_STORE: write_store(to, instr); break;
    case LOOP_FOLD:
    case LOOP_SCAN:
    case LOOP_KEPT: write_step(to, instr); break;
    case LOOP_TOTAL: write_total(to, instr); break;
    case LOOP_SORT: write_sort(to, instr); break;
    case LOOP_CHECK: write_check(to, instr); break;
    case LOOP_INDEX: break;
    /* Only rewrites make these. */
    case LOOP_PREFETCH:
    case LOOP_BRANCH:
    case LOOP_TASK:
    case LOOP_TRANSPOSE:
    case LOOP_BARRIER:
    case LOOP_SAVED: arena_fail(to->arena, SERRATE_INTERNAL, "%%%d cannot be written in C", instr->id);
    }
}

static void write_body(writer *to, const loop *loop) {
    for (int i = 0; i < loop->instrs.count; i++)
        if (has_effect(loop->instrs.items[i]) || to->instrs[loop->instrs.items[i]->id].use_count > 0)
            write_instr(to, loop->instrs.items[i]);
}

void c_write_stage(const loop_program *program, const char *name, text *out) {
    writer to = {out->arena, out, ARENA_NEW(out->arena, written, program->instr_count), .indent = 1};
    count_uses(&to, program->body);
    text_append(out, "\nint64_t %s(const int64_t *frame, stage_task *task);\n", name);
    text_append(out, "int64_t %s(const int64_t *frame, stage_task *task) {\n", name);
    write_body(&to, program->body);
    text_append(out, "%s%s    return STAGE_DONE;\n}\n", to.reads_frame ? "" : "    (void)frame;\n",
                to.reads_task ? "" : "    (void)task;\n");
}
