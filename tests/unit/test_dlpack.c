/* Tensors to and from DLPack: layouts, ownership and refusals. */
#include "tests/support/testing.h"

#include "runtime/exchange/dlpack.h"
#include "runtime/tensor/tensor.h"

static float values[] = {0, 1, 2, 3, 4, 5, 6};
static int64_t shape[] = {3, 2};
static int64_t strides[] = {1, 3};

static void count_deletion(struct DLManagedTensorVersioned *managed) {
    ++*(int *)managed->manager_ctx;
}

static struct DLManagedTensorVersioned transposed(int *deletions) {
    dlpack_tensor tensor = {values, DLPACK_CPU, 0, 2, DLPACK_FLOAT, 32, 1, shape, strides, sizeof(float)};
    return (struct DLManagedTensorVersioned){1, 3, deletions, count_deletion, 0, tensor};
}

static void owner_lives_until_the_last_export_ends(void **state) {
    (void)state;
    int deletions = 0;
    struct DLManagedTensorVersioned managed = transposed(&deletions);
    serrate_tensor *tensor;
    serrate_error err;
    assert_ok(serrate_tensor_from_dlpack(&managed, &tensor, &err), &err);
    assert_true(((float *)tensor->data)[tensor_element_offset(tensor, (int64_t[]){2, 1})] == 6);

    struct DLManagedTensor *lent;
    assert_ok(serrate_tensor_to_legacy_dlpack(tensor, &lent, &err), &err);
    serrate_tensor_release(tensor);
    assert_ptr_equal(lent->dl_tensor.data, &values[1]);
    assert_memory_equal(lent->dl_tensor.shape, shape, sizeof shape);
    assert_memory_equal(lent->dl_tensor.strides, strides, sizeof strides);
    assert_ok(serrate_tensor_from_legacy_dlpack(lent, &tensor, &err), &err);
    assert_int_equal(deletions, 0);
    serrate_tensor_release(tensor);
    assert_int_equal(deletions, 1);
}

static void read_only_needs_a_version(void **state) {
    (void)state;
    int deletions = 0;
    struct DLManagedTensorVersioned managed = transposed(&deletions);
    managed.flags = DLPACK_READ_ONLY;
    serrate_tensor *tensor;
    serrate_error err;
    assert_ok(serrate_tensor_from_dlpack(&managed, &tensor, &err), &err);
    struct DLManagedTensor *legacy;
    assert_refused(serrate_tensor_to_legacy_dlpack(tensor, &legacy, &err), &err, SERRATE_BAD_VALUE, "read-only");
    struct DLManagedTensorVersioned *lent;
    assert_ok(serrate_tensor_to_dlpack(tensor, &lent, &err), &err);
    assert_int_equal(lent->flags, DLPACK_READ_ONLY);
    lent->deleter(lent);
    serrate_tensor_release(tensor);
}

static void refused_tensors_stay_with_their_owner(void **state) {
    (void)state;
    static const struct {
        uint32_t major;
        int32_t device;
        uint8_t code, bits;
        uint16_t lanes;
        serrate_status status;
        const char *phrase;
    } cases[] = {
        {2, DLPACK_CPU, DLPACK_FLOAT, 32, 1, SERRATE_UNSUPPORTED, "DLPack 2.3"},
        {1, 4 /* OpenCL */, DLPACK_FLOAT, 32, 1, SERRATE_UNSUPPORTED, "move it to the CPU"},
        {1, DLPACK_CPU, DLPACK_COMPLEX, 64, 1, SERRATE_BAD_CALL, "real and imaginary"},
        {1, DLPACK_CPU, DLPACK_FLOAT, 32, 4, SERRATE_BAD_CALL, "4 lanes"},
        {1, DLPACK_CPU, DLPACK_INT, 4, 1, SERRATE_BAD_CALL, "4 bits"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int deletions = 0;
        struct DLManagedTensorVersioned managed = transposed(&deletions);
        managed.major = cases[i].major;
        managed.dl_tensor.device_type = cases[i].device;
        managed.dl_tensor.code = cases[i].code;
        managed.dl_tensor.bits = cases[i].bits;
        managed.dl_tensor.lanes = cases[i].lanes;
        serrate_tensor *tensor;
        serrate_error err;
        assert_refused(serrate_tensor_from_dlpack(&managed, &tensor, &err), &err, cases[i].status, cases[i].phrase);
        assert_null(tensor);
        assert_int_equal(deletions, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(owner_lives_until_the_last_export_ends),
        cmocka_unit_test(read_only_needs_a_version),
        cmocka_unit_test(refused_tensors_stay_with_their_owner),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
