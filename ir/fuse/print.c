/* Fused stages as text: their loops, and what each loop folds, keeps and stores. The names are the graph's. */
#include "ir/fuse/fusion.h"

static void print_coord(const fuse_coord *coord, text *out) {
    if (!coord)
        text_append(out, "0");
    else if (coord->kind == COORD_SPLIT)
        for (int i = 0; i < coord->context_count; i++) {
            text_append(out, "%s", i ? ":" : "");
            print_coord(coord->context[i], out);
        }
    else if (coord->kind == COORD_VALUE)
        text_append(out, "%%%d", coord->value->node->id);
    else
        text_append(out, "%s%d", coord->kind == COORD_KEPT ? "kept" : "i", coord->scope->id);
    for (; coord && coord->kind == COORD_KEPT && coord->context[0]->kind == COORD_KEPT; coord = coord->context[0])
        text_append(out, "'");
}

static void print_coords(const fuse_coord *const *coords, int rank, text *out) {
    for (int dim = 0; dim < rank; dim++) {
        text_append(out, dim ? ", " : "[");
        print_coord(coords[dim], out);
    }
    text_append(out, "%s", rank ? "]" : "");
}

static void print_use(const fuse_use *use, text *out) {
    const ir_node *node = ir_find(use->node);
    if (node->kind == IR_CONST)
        ir_print_element(node->dtype, node->bits, out);
    else
        text_append(out, "%%%d", node->id);
    print_coords(use->coords, node->rank, out);
}

static void begin_line(const fuse_loop *loop, const char *verb, const fuse_use *use, text *out) {
    text_append(out, "%*s%s ", 2 * (loop->depth + 1), "", verb);
    print_use(use, out);
}

static void print_carried(const fuse_stage *stage, const fuse_loop *loop, text *out) {
    for (int i = 0; i < stage->uses.count; i++) {
        const fuse_use *use = stage->uses.items[i];
        bool is_scan = use->node->kind == IR_SCAN && use->scope == loop;
        if (!use->operands || (!is_scan && use->fold != loop))
            continue;
        begin_line(loop, is_scan ? "scan" : "fold", use->operands[0], out);
        text_append(out, " into ");
        print_use(use, out);
        text_append(out, "\n");
    }
}

static void print_fills(const fuse_stage *stage, const fuse_loop *loop, text *out) {
    bool *is_printed = ARENA_NEW(out->arena, bool, stage->scratch_count);
    for (int i = 0; i < stage->uses.count; i++) {
        const fuse_scratch *scratch = stage->uses.items[i]->scratch;
        if (!scratch || scratch->fill.scope != loop || is_printed[scratch->id])
            continue;
        is_printed[scratch->id] = true;
        begin_line(loop, scratch->wanted ? "sort" : "keep", scratch->fill.value, out);
        text_append(out, " in scratch %d\n", scratch->id);
    }
}

static void print_stores(const fuse_stage *stage, const fuse_loop *loop, text *out) {
    for (int i = 0; i < stage->stores.count; i++) {
        const fuse_store *store = &stage->stores.items[i];
        if (store->scope != loop)
            continue;
        begin_line(loop, store->scatter ? "scatter" : store->buffer ? "store" : "check", store->value, out);
        if (store->scatter) {
            text_append(out, " into b%d[%%%d]", store->buffer->id, store->key->node->id);
        } else if (store->buffer) {
            text_append(out, " in b%d", store->buffer->id);
            print_coords(store->coords.at, store->buffer->type.rank, out);
        }
        text_append(out, "\n");
    }
}

static bool runs_before(const fuse_loop *a, const fuse_loop *b) {
    return a->order != b->order ? a->order < b->order : a->id < b->id;
}

/* The child that runs next after `earlier`, or first if that is NULL; NULL after the last. */
static const fuse_loop *next_child(const fuse_loop *loop, const fuse_loop *earlier) {
    const fuse_loop *next = NULL;
    for (int i = 0; i < loop->children.count; i++) {
        const fuse_loop *child = loop->children.items[i];
        if ((!earlier || runs_before(earlier, child)) && (!next || runs_before(child, next)))
            next = child;
    }
    return next;
}

static void print_body(const fuse_stage *stage, const fuse_loop *loop, text *out) {
    for (const fuse_loop *child = next_child(loop, NULL); child; child = next_child(loop, child)) {
        text_append(out, "%*sfor i%d < ", 2 * child->depth, "", child->id);
        print_use(child->length, out);
        for (int i = 0; i < child->filters.count; i++) {
            text_append(out, i ? " and " : " where ");
            print_use(child->filters.items[i]->kept.valid, out);
        }
        text_append(out, "%s:\n", child->joins_child ? ", as one with the next" : "");
        print_body(stage, child, out);
    }
    print_carried(stage, loop, out);
    print_fills(stage, loop, out);
    print_stores(stage, loop, out);
}

void fuse_print(const fusion *fusion, text *out) {
    for (int i = 0; i < fusion->stages.count; i++) {
        text_append(out, "stage %d:\n", i);
        print_body(fusion->stages.items[i], fusion->stages.items[i]->body, out);
    }
}
