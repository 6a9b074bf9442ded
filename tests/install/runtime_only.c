/* Links against serrate::runtime alone, without the compiler. */
#include <serrate/runtime.h>

#include <stdlib.h>

int main(void) {
    int64_t size = 3;
    serrate_layout layout = {.struct_size = sizeof layout, .dtype = SERRATE_FLOAT32, .rank = 1, .sizes = &size};
    serrate_tensor *tensor;
    if (serrate_tensor_create(&layout, &tensor, NULL) != SERRATE_OK)
        return EXIT_FAILURE;
    serrate_tensor_release(tensor);
    serrate_threads_set(3);
    return serrate_threads_get() == 3 ? EXIT_SUCCESS : EXIT_FAILURE;
}
