/* Loans, and the debts that they become. Their records come from the C library, since they outlast their tensors. */
#include "runtime/device/loans.h"

#include <pthread.h>
#include <stdlib.h>

struct device_loan {
    device_loan *next;
    device *device;
    uintptr_t begin, end;
    void *marks;
    void (*release)(void *owner);
    void *owner;
};

/* For every device's `loans`. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

device_loan *device_loan_create(void (*release)(void *owner), void *owner) {
    device_loan *loan = malloc(sizeof *loan);
    if (loan)
        *loan = (device_loan){.release = release, .owner = owner};
    return loan;
}

void device_loan_cancel(device_loan *loan) {
    free(loan);
}

static void push(device_loan *_Atomic *list, device_loan *loan) {
    loan->next = atomic_load(list);
    while (!atomic_compare_exchange_weak(list, &loan->next, loan))
        continue;
}

void device_loan_begin(device_loan *loan, device *device, uintptr_t begin, uintptr_t end) {
    loan->device = device;
    loan->begin = begin;
    loan->end = end;
    pthread_mutex_lock(&lock);
    push(&device_record_of(device)->loans, loan);
    pthread_mutex_unlock(&lock);
}

static bool covers_any(const device_loan *loan, void *const *addresses, int count) {
    for (int i = 0; i < count; i++)
        if ((uintptr_t)addresses[i] >= loan->begin && (uintptr_t)addresses[i] < loan->end)
            return true;
    return false;
}

serrate_status device_loans_note_uses(device *device, void *const *addresses, int count, serrate_error *err) {
    if (!atomic_load(&device_record_of(device)->loans))
        return SERRATE_OK;
    serrate_status status = SERRATE_OK;
    pthread_mutex_lock(&lock);
    for (device_loan *loan = atomic_load(&device_record_of(device)->loans); loan && status == SERRATE_OK;
         loan = loan->next)
        if (covers_any(loan, addresses, count))
            status = device_extras(device)->mark(device, device_stream(device), &loan->marks, err);
    pthread_mutex_unlock(&lock);
    if (status != SERRATE_OK)
        (void)device->driver->synchronize(device, device_stream(device), NULL);
    return status;
}

/* No lock is held, since an owner may run any code. */
static void repay_if_idle(device_loan *debt, bool waits) {
    if (debt->marks)
        device_extras(debt->device)->forget_passed(debt->device, &debt->marks, waits);
    if (debt->marks) {
        push(&device_record_of(debt->device)->debts, debt);
        return;
    }
    debt->release(debt->owner);
    free(debt);
}

void device_loan_end(void *loan) {
    device_loan *ended = loan;
    if (device_check_process(NULL) != SERRATE_OK)
        return; /* it is the parent's to give back */
    pthread_mutex_lock(&lock);
    device_loan *before = atomic_load(&device_record_of(ended->device)->loans);
    while (before != ended && before->next != ended)
        before = before->next;
    if (before == ended)
        atomic_store(&device_record_of(ended->device)->loans, ended->next);
    else
        before->next = ended->next;
    pthread_mutex_unlock(&lock);
    repay_if_idle(ended, false);
}

void device_loans_repay(device *device, bool waits) {
    device_loan *next =
        atomic_load(&device_record_of(device)->debts) ? atomic_exchange(&device_record_of(device)->debts, NULL) : NULL;
    for (device_loan *debt; (debt = next);) {
        next = debt->next;
        repay_if_idle(debt, waits);
    }
}
