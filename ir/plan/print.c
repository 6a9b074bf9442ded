/* The plan as text. */
#include "ir/plan/pipeline.h"

#include <inttypes.h>

static const char *const operator_names[] = {
#define PLAN_OPERATOR(name) #name,
    PLAN_OPERATORS(PLAN_OPERATOR)
#undef PLAN_OPERATOR
};

static bool outlives_call(const plan *plan, int buffer) {
    for (int i = 0; i < plan->result_count; i++)
        if (plan->results[i] == buffer)
            return true;
    for (int i = 0; i < plan->step_count; i++)
        if (plan->steps[i].action == PLAN_ALLOCATE && plan->steps[i].to == buffer)
            return plan->steps[i].from[0] != PLAN_NONE;
    return true;
}

/* A slot that describes a buffer, or holds a constant, is shown as that. */
static void print_slot(const plan *plan, int slot, text *out) {
    for (int id = 0; id < plan->buffer_count; id++) {
        int offset = slot - plan->buffers[id].slot;
        if (offset >= 0 && offset < frame_slot_count(plan->buffers[id].type.rank)) {
            text_append(out, "b%d", id);
            if (offset > 0)
                text_append(out, ".size(%d)", (offset / 2) - 1);
            return;
        }
    }
    for (int i = 0; i < plan->step_count; i++) {
        if (plan->steps[i].action == PLAN_CONST && plan->steps[i].to == slot) {
            text_append(out, "%" PRId64, plan->steps[i].number);
            return;
        }
    }
    text_append(out, "s%d", slot);
}

static void print_argument(const plan *plan, int id, text *out) {
    const plan_buffer *buffer = &plan->buffers[id];
    if (buffer->argument == PLAN_SEED) {
        text_append(out, "  b%d = the seed, in slot %d\n", id, buffer->slot);
        return;
    }
    text_append(out, "  b%d = %sargument %d: %s[", id, buffer->lengths_of == PLAN_NONE ? "" : "row lengths in ",
                buffer->argument, serrate_dtype_name(buffer->type.dtype));
    for (int dim = 0; dim < buffer->type.rank; dim++) {
        const char *size = dims_have(buffer->type.units, dim) ? "1" : "n";
        text_append(out, "%s%s", dim ? ", " : "", dims_have(buffer->type.ragged, dim) ? "*" : size);
    }
    text_append(out, "]%s, from slot %d\n", buffer->type.packing == TENSOR_PACKED ? "" : " with strides", buffer->slot);
}

static void print_allocation(const plan *plan, const plan_step *step, text *out) {
    const plan_buffer *buffer = &plan->buffers[step->to];
    text_append(out, "b%d = %s %s[", step->to, outlives_call(plan, step->to) ? "result" : "temporary",
                serrate_dtype_name(buffer->type.dtype));
    for (int dim = 0; dim < step->list_count; dim++) {
        text_append(out, "%s", dim ? ", " : "");
        if (dims_have(buffer->type.ragged, dim))
            text_append(out, "r%d", step->list[dim]);
        else
            print_slot(plan, step->list[dim], out);
    }
    text_append(out, "], from slot %d", buffer->slot);
    if (step->from[0] != PLAN_NONE)
        text_append(out, ", in b%d if it fits", step->from[0]);
}

static void print_computation(const plan *plan, const plan_step *step, text *out) {
    text_append(out, "s%d = %s ", step->to, operator_names[step->number]);
    int count = step->number == PLAN_SELECT ? 3 : 2 - (step->number == PLAN_NEG || step->number == PLAN_ABS);
    for (int i = 0; i < count; i++) {
        text_append(out, "%s", i ? ", " : "");
        print_slot(plan, step->from[i], out);
    }
}

static void print_launch(const plan *plan, int number, text *out) {
    const plan_stage *stage = &plan->stages[number];
    text_append(out, "launch stage %d", number);
    if (stage->row_count_slot != PLAN_NONE) {
        text_append(out, " over ");
        print_slot(plan, stage->row_count_slot, out);
        text_append(out, " rows");
    }
    if (stage->guide != PLAN_NONE)
        text_append(out, ", balanced by the offsets of b%d", stage->guide);
    if (stage->row_step == PLAN_TILED)
        text_append(out, ", in tiles");
    if (stage->pass_count)
        text_append(out, "; a huge row is split into tasks");
}

static void print_sort(const plan_step *step, text *out) {
    static const char *const names[] = {"positions", "values", "ranks", "payload"};
    plan_sort_kind kind = plan_sort_kind_of(step->number);
    text_append(out, "sort the rows of b%d%s, and put their %s in b%d", step->from[0],
                kind.is_descending ? " downwards" : "", names[kind.gives], step->to);
    if (step->from[1] != PLAN_NONE)
        text_append(out, kind.gives == PLAN_SORT_PAYLOAD ? ", from b%d" : ", from the places in b%d on", step->from[1]);
}

static void print_step(const plan *plan, const plan_step *step, text *out) {
    const int *from = step->from;
    switch (step->action) {
    case PLAN_CONST: break;
    case PLAN_COMPUTE: print_computation(plan, step, out); break;
    case PLAN_READ: text_append(out, "s%d = read b%d", step->to, from[0]); break;
    case PLAN_POSITIONS:
        text_append(out, "s%d = positions in %" PRId64 " dimensions of b%d", step->to, step->number, from[0]);
        break;
    case PLAN_GUARD:
        text_append(out, "guard ");
        print_slot(plan, from[0], out);
        text_append(out, " == %" PRId64, step->number);
        break;
    case PLAN_REQUIRE:
        text_append(out, "require ");
        print_slot(plan, from[0], out);
        break;
    case PLAN_COMPARE_ROWS:
        text_append(out, "s%d = equal rows in dimension %" PRId64 " of b%d and b%d", step->to, step->number, from[0],
                    from[1]);
        break;
    case PLAN_SAME_ROWS:
        text_append(out, "require equal rows in dimension %" PRId64 " of b%d and b%d", step->number, from[0], from[1]);
        break;
    case PLAN_SHARE_PARTITION:
        text_append(out, "r%d = the rows in dimension %" PRId64 " of b%d", step->to, step->number, from[0]);
        break;
    case PLAN_SUM_LENGTHS: text_append(out, "r%d = offsets from the lengths b%d", step->to, from[0]); break;
    case PLAN_ALLOCATE: print_allocation(plan, step, out); break;
    case PLAN_LAUNCH:
        print_launch(plan, step->to, out);
        text_append(out, "%s", step->list_count ? "; it scatters into bins" : "");
        break;
    case PLAN_SORT: print_sort(step, out); break;
    case PLAN_RELEASE: text_append(out, "release b%d", step->to); break;
    case PLAN_ADMIT: text_append(out, "require that b%d can take b%d", step->to, from[0]); break;
    case PLAN_COMMIT: text_append(out, "commit b%d to b%d", from[0], step->to); break;
    }
}

void ir_print_plan(const plan *plan, text *out) {
    int temporaries = 0;
    for (int id = 0; id < plan->buffer_count; id++)
        temporaries += !outlives_call(plan, id);
    text_append(out, "plan: %d stage%s, %d temporar%s\n", plan->stage_count, plan->stage_count == 1 ? "" : "s",
                temporaries, temporaries == 1 ? "y" : "ies");
    for (int id = 0; id < plan->buffer_count && plan->buffers[id].argument != PLAN_NONE; id++)
        print_argument(plan, id, out);
    for (int i = 0; i < plan->step_count; i++) {
        if (plan->steps[i].action == PLAN_CONST)
            continue;
        text_append(out, "  ");
        print_step(plan, &plan->steps[i], out);
        text_append(out, "\n");
    }
    for (int i = 0; i < plan->result_count; i++)
        text_append(out, "%s b%d%s", i ? "," : "  return", plan->results[i], i == plan->result_count - 1 ? "\n" : "");
}
