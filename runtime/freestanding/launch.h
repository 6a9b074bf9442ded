/* How a freestanding launch shares out the rest of the workspace. */
#ifndef SERRATE_RUNTIME_FREESTANDING_LAUNCH_H
#define SERRATE_RUNTIME_FREESTANDING_LAUNCH_H

#include "runtime/cpu/launch.h"

/* The function of a kernel that sorts calls this first. So a program with no such kernel links no sort. */
void launch_provide_sort(void);

/* What `stage` needs of it, if none of its scratches is to hold more than `size_bytes`. */
int64_t launch_room_bytes(const plan_stage *stage, int64_t size_bytes);

#endif
