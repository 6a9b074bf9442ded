/* LLVM 22's SPIR-V back end keeps its analysis of a module in a static, and never clears the part that numbers blocks.
 * So two compiles at once crash, and a later one takes stale numbers whenever a function gets an earlier one's address,
 * which defines an id twice (https://github.com/llvm/llvm-project/issues/160613). LLVM 22 has no supported way
 * to clear the static, but it is linked in, so we can reach it by its symbols. A later LLVM makes it a member
 * (https://github.com/llvm/llvm-project/pull/160956), and then this file can go.
 *
 * cmake/llvm.cmake lists the versions of LLVM that this was checked against. Before adding one, see in its
 * SPIRVModuleAnalysis.h that a new ModuleAnalysisInfo owns no memory, and run the SPIR-V tests, with those on OpenCL.
 */
#include "codegen/llvm/spirv_turn.h"

#include <pthread.h>
#include <string.h>

/* llvm::SPIRVModuleAnalysis::MAI, whose size cmake/llvm.cmake looks up, and its destructor. */
extern char spirv_analysis[LLVM_SPIRV_ANALYSIS_BYTES] __asm__("_ZN4llvm19SPIRVModuleAnalysis3MAIE");
void spirv_destroy_analysis(void *analysis) __asm__("_ZN4llvm5SPIRV18ModuleAnalysisInfoD2Ev");

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;

/* Its containers start empty and own nothing, so putting these bytes back where they were constructs it anew. */
static char unused_analysis[sizeof spirv_analysis];

void spirv_turn_begin(void) {
    pthread_mutex_lock(&turn);
    memcpy(unused_analysis, spirv_analysis, sizeof spirv_analysis);
}

void spirv_turn_end(void) {
    spirv_destroy_analysis(spirv_analysis);
    memcpy(spirv_analysis, unused_analysis, sizeof spirv_analysis);
    pthread_mutex_unlock(&turn);
}
