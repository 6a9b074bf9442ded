/* A plan as C. Every initializer is positional and lists every field. */
#include "frontend/aot/build.h"

#include "codegen/compile/listing.h"

#include <inttypes.h>

/* These mirror what this file writes, so a field that is added to one of the types stops the build here. Write it out
 * below too, and see PLAN_FORMAT_VERSION. */
#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wmissing-field-initializers"
__attribute__((unused)) static const struct {
    plan plan;
    plan_buffer buffer;
    plan_step step;
    plan_stage stage;
    plan_loop loop;
    plan_check check;
    device_image image;
    device_stage on_device;
    device_slot slot;
    device_divided_loop divided;
    device_scratch scratch;
} written_fields = {
    {0, 0, 0, 0, 0, 0, 0, NULL, NULL, NULL, NULL, NULL},
    {{0, 0, 0, 0, 0, 0, {0}}, 0, 0, 0},
    {0, 0, {0}, 0, 0, NULL, NULL},
    {NULL, NULL, 0, 0, 0, 0, 0, 0, NULL, 0, 0, 0, NULL, 0, NULL, NULL},
    {0, 0, 0, 0, 0},
    {{0, NULL, {NULL, NULL}}, 0},
    {NULL, 0, 0, 0, NULL},
    {0, 0, NULL, 0, NULL, 0, NULL, 0, 0, NULL},
    {0, 0},
    {{0, 0}, 0},
    {{0, 0}, 0, 0, 0},
};
#pragma GCC diagnostic pop

typedef void item_writer(text *out, const void *items, int index);

static void write_list(text *out, const char *type, const void *items, int count, item_writer *write_item) {
    text_append(out, count ? "(const %s[]){" : "NULL", type);
    for (int i = 0; i < count; i++) {
        write_item(out, items, i);
        text_append(out, i + 1 < count ? "," : "}");
    }
}

static void write_int(text *out, const void *items, int index) {
    text_append(out, "%s%d", index ? " " : "", ((const int *)items)[index]);
}

static void write_message(text *out, const void *items, int index) {
    const message *item = (const message *)items + index;
    text_append(out, "{%d, %s, {%s, %s}}", item->status, quote_c(out->arena, item->pattern),
                quote_c(out->arena, item->location.position), quote_c(out->arena, item->location.excerpt));
}

static void write_buffer(text *out, const void *items, int index) {
    const plan_buffer *buffer = (const plan_buffer *)items + index;
    const tensor_type *type = &buffer->type;
    text_append(out, "\n        {{%d, %d, %d, %d, %d, %d, {%d", type->dtype, type->rank, type->packing, type->ragged,
                type->narrow_offsets, type->units, type->parents[0]);
    for (int dim = 1; dim < type->rank; dim++)
        text_append(out, ", %d", type->parents[dim]);
    text_append(out, "}}, %d, %d, %d}", buffer->slot, buffer->argument, buffer->lengths_of);
}

static void write_step(text *out, const void *items, int index) {
    const plan_step *step = (const plan_step *)items + index;
    text_append(out, "\n        {%d, %d, {%d, %d, %d}, %s, %d, ", step->action, step->to, step->from[0], step->from[1],
                step->from[2], quote_int64(out->arena, step->number), step->list_count);
    write_list(out, "int", step->list, step->list_count, write_int);
    text_append(out, ", ");
    write_list(out, "message", step->message, step->message != NULL, write_message);
    text_append(out, "}");
}

static void write_loop(text *out, const void *items, int index) {
    const plan_loop *loop = (const plan_loop *)items + index;
    text_append(out, "{%d, %d, %d, %d, %d}", loop->parent, loop->cost, loop->slot, loop->buffer, loop->dim);
}

static void write_check(text *out, const void *items, int index) {
    const plan_check *check = (const plan_check *)items + index;
    text_append(out, "\n            {");
    write_message(out, &check->message, 0);
    text_append(out, ", %d}", check->rank);
}

static void write_slot(text *out, const void *items, int index) {
    const device_slot *slot = (const device_slot *)items + index;
    text_append(out, "{%d, %d}", slot->slot, slot->is_address);
}

static void write_nest(text *out, const void *items, int index) {
    const device_nest *nest = (const device_nest *)items + index;
    text_append(out, "{%d, %d}", nest->inner, nest->outer);
}

static void write_divided_loop(text *out, const void *items, int index) {
    const device_divided_loop *divided = (const device_divided_loop *)items + index;
    text_append(out, "{");
    write_nest(out, &divided->nest, 0);
    text_append(out, ", %d}", divided->items);
}

static void write_scratch(text *out, const void *items, int index) {
    const device_scratch *scratch = (const device_scratch *)items + index;
    text_append(out, "{");
    write_nest(out, &scratch->fill, 0);
    text_append(out, ", %d, %d, %d}", scratch->item_bytes, scratch->is_shared, scratch->is_exact);
}

static void write_device_stage(text *out, const void *items, int index) {
    const device_stage *stage = (const device_stage *)items + index;
    text_append(out, "\n            {%d, %d, ", stage->row_items, stage->slot_count);
    write_list(out, "device_slot", stage->slots, stage->slot_count, write_slot);
    text_append(out, ", %d, ", stage->divided_loop_count);
    write_list(out, "device_divided_loop", stage->divided_loops, stage->divided_loop_count, write_divided_loop);
    text_append(out, ", %d, ", stage->pass_count);
    write_list(out, "device_nest", stage->passes, stage->pass_count, write_nest);
    text_append(out, ", %d, %d, ", stage->total_count, stage->scratch_count);
    write_list(out, "device_scratch", stage->scratches, stage->scratch_count, write_scratch);
    text_append(out, "}");
}

typedef struct named_stage {
    const plan_stage *stage;
    const char *rows, *chunks; /* its functions */
} named_stage;

static void write_stage(text *out, const void *items, int index) {
    const named_stage *named = (const named_stage *)items + index;
    const plan_stage *stage = named->stage;
    text_append(out, "\n        {%s, %s, %d, %d, %d, %d, %d, %d, ", named->rows, named->chunks, stage->pass_count,
                stage->scratch_count, stage->row_count_slot, stage->row_step, stage->row_cost, stage->loop_count);
    write_list(out, "plan_loop", stage->loops, stage->loop_count, write_loop);
    text_append(out, ", %d, %d, %d, ", stage->guide, stage->guide_rank, stage->check_count);
    write_list(out, "plan_check", stage->checks, stage->check_count, write_check);
    text_append(out, ", %d, ", stage->output_count);
    write_list(out, "int", stage->outputs, stage->output_count, write_int);
    text_append(out, ", ");
    write_list(out, "device_stage", stage->on_device, stage->on_device != NULL, write_device_stage);
    text_append(out, "}");
}

static const char *declare_function(text *out, const char *symbol, int stage, bool is_chunked) {
    const char *name = listing_symbol(out->arena, symbol, stage, is_chunked);
    text_append(out, "STAGE(%s);\n", name);
    return name;
}

/* It is not constant, since it lists the devices that have loaded it. */
static const char *define_image(text *out, const char *symbol, const device_image *image) {
    text_append(out, "CODE(%s_code);\nstatic device_image %s_image = {%s_code, %zu, %d, %d, NULL};\n", symbol, symbol,
                symbol, image->size_bytes, image->stage_count, image->warp_size);
    return arena_format(out->arena, "&%s_image", symbol);
}

text build_write_code(arena *arena, const char *symbol, const char *bytes, size_t size_bytes) {
    text out = {arena};
    text_append(&out, "/* Code for a GPU. " BUILD_NOTICE " */\n_Alignas(4) const char %s_code[] =\n    ", symbol);
    quote_bytes(&out, bytes, size_bytes);
    text_append(&out, ";\n");
    return out;
}

void build_write_plan(const plan *plan, const ir_program *program, const char *symbol, text *out) {
    named_stage *stages = ARENA_NEW(out->arena, named_stage, plan->stage_count);
    for (int i = 0; i < plan->stage_count; i++) {
        stages[i] = (named_stage){&plan->stages[i], "NULL", "NULL"};
        if (!plan->image)
            stages[i].rows = declare_function(out, symbol, i, false);
        if (!plan->image && program->stages[i].forms[FORM_CHUNKS])
            stages[i].chunks = declare_function(out, symbol, i, true);
    }
    const char *image = plan->image ? define_image(out, symbol, plan->image) : "NULL";
    text_append(out, "static const plan %s = {\n    %d, %d, %d, %d, %d, %d, %d,\n    ", symbol, plan->slot_count,
                plan->partition_count, plan->buffer_count, plan->step_count, plan->stage_count, plan->result_count,
                plan->precondition_count);
    write_list(out, "plan_buffer", plan->buffers, plan->buffer_count, write_buffer);
    text_append(out, ",\n    ");
    write_list(out, "plan_step", plan->steps, plan->step_count, write_step);
    text_append(out, ",\n    (plan_stage *)");
    write_list(out, "plan_stage", stages, plan->stage_count, write_stage);
    text_append(out, ",\n    ");
    write_list(out, "int", plan->results, plan->result_count, write_int);
    text_append(out, ", %s};\n", image);
}
