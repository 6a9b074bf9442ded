/* cuda.h, with the functions of CUDA 12.0. Newer headers give two of their names to later versions, which older drivers
 * lack. Newer drivers export both. */
#ifndef SERRATE_TESTS_CUDA_STAND_IN_CUDA_12_H
#define SERRATE_TESTS_CUDA_STAND_IN_CUDA_12_H

#include <cuda.h>

#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *pMilliseconds, CUevent hStart, CUevent hEnd); /* NOLINT(*-redundant-declaration) */

#if CUDA_VERSION >= 13000
#undef cuStreamGetCaptureInfo
#define cuStreamGetCaptureInfo cuStreamGetCaptureInfo_v2
CUresult cuStreamGetCaptureInfo(CUstream hStream, CUstreamCaptureStatus *captureStatus_out, cuuint64_t *id_out,
                                CUgraph *graph_out, const CUgraphNode **dependencies_out, size_t *numDependencies_out);
#endif

#endif
