/* Device memory that another library has lent, and which goes back only when no stream uses it any more. */
#ifndef SERRATE_RUNTIME_DEVICE_LOANS_H
#define SERRATE_RUNTIME_DEVICE_LOANS_H

#include "runtime/device/device.h"

typedef struct device_loan device_loan;

/* NULL if there is no memory. What follows is either device_loan_cancel(), which releases nothing, or the other two. */
device_loan *device_loan_create(void (*release)(void *owner), void *owner);
void device_loan_cancel(device_loan *loan);

/* Follows the uses of the addresses from `begin` up to `end`, by whatever view. The driver must have `mark`. */
void device_loan_begin(device_loan *loan, device *device, uintptr_t begin, uintptr_t end);

/* It never waits, so it may be a later device_loans_repay() that calls `release`. */
void device_loan_end(void *loan);

/* Notes that what is now on this thread's stream uses these addresses. */
serrate_status device_loans_note_uses(device *device, void *const *addresses, int count, serrate_error *err);

/* Gives back the ended loans that have become idle; or, if it `waits`, all. */
void device_loans_repay(device *device, bool waits);

#endif
