/* The selftest's cases: finding sample arguments that a variant accepts, and what the interpreter makes of them.
 * The kernel is traced afresh for each sample, as the JIT would, so the answers owe nothing to the variant's plans. */
#include "frontend/aot/build.h"

#include "ir/graph/interpret.h"
#include "runtime/selftest/sample.h"

#include <inttypes.h>
#include <math.h>

enum {
    TEST_ELEMENTS = 600, /* in a sample's largest value, if its literal sizes allow */
    ROOMY_TEST_ELEMENTS = 1 << 15,
    LARGEST_TEST_SIZE = 150,  /* more than any unrolled vector loop takes at once */
    UNIT_TEST_SIZE = 3,       /* the expanding plan has no vectors to fill */
    BENCH_ELEMENTS = 1 << 22, /* past the caches */
    KEPT_ELEMENTS = 1024,     /* of one answer */
    MOST_INTERPRETED = 1 << 27,
};

/* --- Sizes --- */

static int64_t estimate_elements(const ir_node *node, int64_t size) {
    int64_t count = 1;
    for (int dim = 0; dim < node->rank; dim++) {
        const ir_node *length = ir_find(node->axes[dim].length);
        count = saturating_mul(count, length->kind == IR_CONST ? length->bits : size);
    }
    return count;
}

static bool stays_within(const ir_graph *graph, int64_t size, int64_t most) {
    for (int id = 0; id < graph->nodes.count; id++) {
        int64_t count = estimate_elements(graph->nodes.items[id], size);
        if (count > most && count > estimate_elements(graph->nodes.items[id], 1))
            return false;
    }
    return true;
}

/* About the largest size up to `size` at which no value that grows with it has more than `most` elements. */
static int64_t size_within(const ir_graph *graph, int64_t size, int64_t most) {
    while (size > 2 && !stays_within(graph, size, most))
        size -= 1 + (size / 8);
    return size;
}

static bool can_interpret(const ir_graph *graph, int64_t size) {
    int64_t total = 0;
    for (int id = 0; id < graph->nodes.count; id++)
        total = saturating_add(total, estimate_elements(graph->nodes.items[id], size + 1));
    return total <= MOST_INTERPRETED;
}

/* Whether `test` compares a size that is still open with a constant which it could be. */
static bool pins_size(const ir_node *test) {
    if (test->kind != IR_MAP || test->op != IR_OP_EQ)
        return false;
    ir_node *size = test->operands[0];
    const ir_node *wanted = test->operands[1];
    return size->kind == IR_SIZE && ir_find(size)->kind == IR_SIZE && wanted->kind == IR_CONST && wanted->bits >= 0;
}

/* Fixes each size that the kernel requires to equal a constant, so that samples and estimates have it. */
static void settle_sizes(ir_graph *graph) {
    for (int i = 0, count = graph->preconditions.count; i < count; i++) {
        const ir_precondition *precondition = &graph->preconditions.items[i];
        const ir_node *test = precondition->kind == IR_REQUIRE ? precondition->a->operands[1] : NULL;
        if (test && pins_size(test))
            ir_require_equal(graph, test->operands[0], test->operands[1], SERRATE_INTERNAL, "{} {}");
    }
}

static const int64_t *find_required_sizes(build_variant *variant, const ir_graph *graph) {
    int64_t *sizes = ARENA_NEW(&variant->arena, int64_t, variant->described.name_count);
    for (const ir_input *input = graph->inputs.items; input < graph->inputs.items + graph->inputs.count; input++) {
        if (input->parameter.is_number)
            continue;
        const library_parameter *parameter = &variant->parameters[input->argument];
        for (int dim = 0; dim < parameter->rank; dim++) {
            const ir_node *length = ir_find(input->node->axes[dim].length);
            if (parameter->sizes[dim] <= LIBRARY_FIRST_NAME && length->kind == IR_CONST)
                sizes[LIBRARY_FIRST_NAME - parameter->sizes[dim]] = length->bits;
        }
    }
    return sizes;
}

/* --- Answers --- */

/* The interpreter adds in float64 and calls the C library, so it agrees with generated code only to the precision of
 * the coarsest value from there on. Without such steps the two agree to the bit. */
static double tolerance_of(const ir_graph *graph) {
    static const int trusted_bits[DTYPE_COUNT] = {
        [SERRATE_BFLOAT16] = 5, [SERRATE_FLOAT16] = 8, [SERRATE_FLOAT32] = 13, [SERRATE_FLOAT64] = 36};
    double tolerance = 0;
    for (int id = 0; id < graph->nodes.count; id++) {
        const ir_node *node = graph->nodes.items[id];
        bool is_inexact = node->kind == IR_REDUCE || node->kind == IR_SCAN || node->kind == IR_SCATTER ||
                          (node->kind == IR_MAP && (ir_ops[node->op].max_ulp > 0 || node->op == IR_OP_FMA));
        if (trusted_bits[node->dtype] && (is_inexact || tolerance > 0))
            tolerance = fmax(tolerance, ldexp(1, -trusted_bits[node->dtype]));
    }
    return tolerance;
}

typedef struct attempt {
    const serrate_kernel *kernel;
    build_variant *variant;
    ir_graph *graph;
    serrate_dtype default_dtype;
    flat_call call;
    serrate_tensor *outputs[2 * LIBRARY_MAX_VALUES]; /* the results, then the writes */
    text answers;                                    /* the last fields of a selftest_case */
} attempt;

static void write_answer(text *out, int argument, const serrate_tensor *tensor) {
    int64_t count = min_i64(tensor_position_count(tensor, tensor->type.rank), KEPT_ELEMENTS);
    text_append(out, "\n     {%d, 0x%" PRIx64 ", %" PRId64 ", %s", argument, sample_digest_type(tensor), count,
                count ? "(const uint64_t[]){" : "NULL");
    for (int64_t i = 0; i < count; i++)
        text_append(out, "%s0x%" PRIx64 ",", i % 8 ? " " : "\n      ",
                    (uint64_t)element_load(tensor->type.dtype, tensor->data, sample_position(tensor, i, count)));
    text_append(out, "%s},", count ? "}" : "");
}

static void interpret_call(void *context) {
    attempt *run = context;
    ir_graph *graph = run->graph;
    serrate_error error;
    kernel_trace(run->kernel, &run->call, graph);
    if (graph->results.count > LIBRARY_MAX_VALUES)
        arena_fail(&graph->arena, SERRATE_UNSUPPORTED, "too many results");
    if (ir_interpret(graph, run->call.leaves, run->outputs, &error) != SERRATE_OK)
        arena_raise(&graph->arena, &error);
    int count = graph->results.count + graph->writes.count;
    run->answers = (text){&graph->arena};
    text_append(&run->answers, "%a, %d, %s", tolerance_of(graph), count, count ? "(const selftest_answer[]){" : "NULL");
    for (int i = 0; i < count; i++)
        write_answer(&run->answers,
                     i < graph->results.count ? PLAN_NONE : graph->writes.items[i - graph->results.count].argument,
                     run->outputs[i]);
    text_append(&run->answers, "%s", count ? "}" : "");
}

/* Returns the kernel's verdict on the sample. */
static serrate_status try_recipe(attempt *run, const sample_recipe *recipe) {
    const library_variant *described = &run->variant->described;
    serrate_value arguments[LIBRARY_MAX_VALUES];
    serrate_error error;
    ir_graph_clear(run->graph);
    serrate_status status = sample_create(described, recipe, arguments, &error);
    for (int i = 0; i < described->parameter_count; i++)
        arguments[i].name = run->variant->signature.arguments[i].name;
    if (status == SERRATE_OK) {
        status = flat_call_begin(&run->call, arguments, described->parameter_count, run->default_dtype, &error);
        if (status == SERRATE_OK)
            status = arena_try(&run->graph->arena, interpret_call, run, &error);
        flat_call_end(&run->call);
    }
    sample_release(described, arguments);
    for (size_t i = 0; i < COUNT_OF(run->outputs); i++) {
        serrate_tensor_release(run->outputs[i]);
        run->outputs[i] = NULL;
    }
    if (status == SERRATE_NO_MEMORY || status == SERRATE_INTERNAL)
        arena_raise(&run->variant->arena, &error);
    return status;
}

/* Tries ever tamer samples. It ends on the first that the kernel accepts, or else on the tamest. */
static serrate_status find_recipe(attempt *run, sample_recipe *recipe) {
    serrate_status status = SERRATE_BAD_ARGUMENT;
    for (sample_sizes sizes = SAMPLE_DISTINCT; sizes <= SAMPLE_REGULAR && status != SERRATE_OK; sizes++) {
        for (sample_values values = SAMPLE_SIGNED; values <= SAMPLE_ZEROS && status != SERRATE_OK; values++) {
            recipe->sizes = sizes;
            recipe->values = values;
            status = try_recipe(run, recipe);
        }
    }
    return status;
}

typedef struct case_draft {
    library_plan_kind kind;
    sample_recipe recipe;
    int64_t bench_size;
    serrate_status status;
} case_draft;

static void write_case(const build *build, const attempt *run, const case_draft *draft) {
    build_variant *variant = run->variant;
    const sample_recipe *recipe = &draft->recipe;
    bool has_answers = draft->status == SERRATE_OK && recipe->size > 0;
    text *out = &variant->cases;
    text_append(out, "    /* %s */\n    {&%s, %d, %d, {%" PRId64 ", %d, %d, %d, ", variant->described.signature,
                build_kernel_symbol(out->arena, build, variant->kernel), variant->place, draft->kind, recipe->size,
                recipe->sizes, recipe->values, recipe->unit_parameter);
    quote_sizes(out, recipe->required_sizes, variant->described.name_count);
    text_append(out, "}, %" PRId64 ", %d, %s},\n", draft->bench_size, draft->status,
                has_answers ? run->answers.chars : "0, 0, NULL");
}

static bool can_expand(const library_parameter *parameter) {
    for (int dim = 0; dim < parameter->rank; dim++)
        if (parameter->sizes[dim] <= LIBRARY_FIRST_NAME)
            return !parameter->is_written;
    return false;
}

/* The last try expands nothing, which still runs the plan. */
static void record_expanding_case(const build *build, attempt *run, const sample_recipe *usual) {
    for (int unit = run->variant->described.parameter_count - 1; unit >= PLAN_NONE; unit--) {
        case_draft draft = {LIBRARY_EXPANDING, *usual};
        draft.recipe.unit_parameter = unit;
        if (unit != PLAN_NONE)
            draft.recipe.size = min_i64(usual->size, UNIT_TEST_SIZE);
        if ((unit == PLAN_NONE || can_expand(&run->variant->parameters[unit])) &&
            try_recipe(run, &draft.recipe) == SERRATE_OK) {
            write_case(build, run, &draft);
            return;
        }
    }
}

/* A kernel that takes the tenth item, say, needs more than a small sample has. */
static void find_usual_case(attempt *run, case_draft *draft) {
    int64_t roomy_size = size_within(run->graph, LARGEST_TEST_SIZE, ROOMY_TEST_ELEMENTS);
    bool has_room = roomy_size > draft->recipe.size && can_interpret(run->graph, roomy_size);
    draft->status = find_recipe(run, &draft->recipe);
    if (draft->status != SERRATE_OK && has_room) {
        draft->recipe.size = roomy_size;
        draft->status = find_recipe(run, &draft->recipe);
    }
    draft->bench_size = max_i64(draft->bench_size, draft->recipe.size);
    if (draft->status != SERRATE_OK)
        run->variant->selftest_gap = "selftest checks only that it refuses a call: no sample arguments suit it";
}

void build_record_answers(const build *build, build_variant *variant, ir_graph *graph) {
    attempt run = {build->kernels.items[variant->kernel].parsed, variant, graph, build->options.default_dtype};
    settle_sizes(graph);
    case_draft draft = {LIBRARY_USUAL,
                        {size_within(graph, LARGEST_TEST_SIZE, TEST_ELEMENTS), .unit_parameter = PLAN_NONE,
                         .required_sizes = find_required_sizes(variant, graph)},
                        size_within(graph, BENCH_ELEMENTS, BENCH_ELEMENTS)};
    if (!can_interpret(graph, draft.recipe.size)) {
        draft.recipe.size = 0;
        variant->selftest_gap = "selftest skips it: its sizes are too large for the reference interpreter";
    } else if (variant->described.refusal) {
        /* An earlier check may object first; or the JIT, which knows the numbers, may not object at all. */
        draft.status = try_recipe(&run, &draft.recipe);
        draft.status = draft.status == SERRATE_OK ? variant->described.refusal_status : draft.status;
    } else {
        find_usual_case(&run, &draft);
    }
    write_case(build, &run, &draft);
    if (variant->has_plan[LIBRARY_EXPANDING] && draft.status == SERRATE_OK && !variant->selftest_gap)
        record_expanding_case(build, &run, &draft.recipe);
}
