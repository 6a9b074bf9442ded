/* The list of drivers, and the checks on a vendor's. */
#include "runtime/device/drivers.h"

#include "runtime/core/on_demand.h"
#include "runtime/core/util.h"

#include <pthread.h>
#include <string.h>

ON_DEMAND(loaders_add_drivers)

enum { LONGEST_NAME = 16 };

static listed_driver listed[DRIVERS_MOST];
static atomic_int listed_count;
static pthread_mutex_t adding = PTHREAD_MUTEX_INITIALIZER;

static serrate_error load_failure;

static void load(void) {
    if (IS_LINKED(loaders_add_drivers))
        (void)loaders_add_drivers(&load_failure);
}

static void load_once(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
}

const listed_driver *drivers_at(int index) {
    load_once();
    return index < atomic_load(&listed_count) ? &listed[index] : NULL;
}

serrate_status drivers_refuse_name(const char *name, serrate_error *err) {
    if (load_failure.status != SERRATE_OK)
        return error_set(err, SERRATE_UNSUPPORTED, "'%.40s' is not a device, and %s", name, load_failure.message);
    if (!IS_LINKED(loaders_add_drivers))
        return error_set(err, SERRATE_UNSUPPORTED,
                         "'%.40s' is not a device here: a library for the CPU has no drivers. Link one that is built "
                         "for a device, or libserrate_runtime.a",
                         name);
    error_write(err, SERRATE_BAD_VALUE, "'%.40s' is not a device; use cpu", name);
    for (int i = 0; drivers_at(i); i++)
        error_append(err, "%s %s[:N]", drivers_at(i + 1) ? "," : " or", drivers_at(i)->driver->name);
    return SERRATE_BAD_VALUE;
}

serrate_status drivers_check_target(const device *device, serrate_error *err) {
    const char *target = device->target;
    if (strcmp(target, "plugin-c") == 0 || strcmp(target, "plugin-llvm") == 0 || strcmp(target, "spirv") == 0 ||
        strncmp(target, "cuda:sm_", strlen("cuda:sm_")) == 0)
        return SERRATE_OK;
    return error_set(
        err, SERRATE_UNSUPPORTED,
        "the driver of %s asks for the target '%.31s'; it must be plugin-c, plugin-llvm, cuda:sm_N or spirv",
        device->label, target);
}

static bool is_well_formed(const char *name) {
    return name && *name >= 'a' && *name <= 'z' && strlen(name) <= LONGEST_NAME &&
           !name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")];
}

static serrate_status check_table(const serrate_driver *driver, serrate_error *err) {
    if (driver->version != SERRATE_DRIVER_VERSION)
        return error_set(err, SERRATE_UNSUPPORTED,
                         "the driver was built for version %d of the driver table, but this Serrate has version %d; "
                         "build it against this release's <serrate/plugin.h>",
                         driver->version, SERRATE_DRIVER_VERSION);
    if (!is_well_formed(driver->name))
        return error_set(err, SERRATE_BAD_VALUE,
                         "'%.40s' cannot name a driver: use a small letter, then up to %d more, digits and underscores",
                         driver->name ? driver->name : "", LONGEST_NAME - 1);
#define NEEDED(function) \
    { \
        #function, driver->function != NULL \
    }
    const struct {
        const char *name;
        bool is_given;
    } needed[] = {NEEDED(open),   NEEDED(allocate),    NEEDED(release), NEEDED(copy),       NEEDED(load),
                  NEEDED(unload), NEEDED(find_kernel), NEEDED(launch),  NEEDED(synchronize)};
    for (size_t i = 0; i < COUNT_OF(needed); i++)
        if (!needed[i].is_given)
            return error_set(err, SERRATE_BAD_VALUE, "the driver '%s' has no function '%s'", driver->name,
                             needed[i].name);
    return SERRATE_OK;
}

static serrate_status append(listed_driver added, serrate_error *err) {
    const char *name = added.driver->name;
    bool is_taken = strcmp(name, "cpu") == 0;
    int count = atomic_load(&listed_count);
    for (int i = 0; i < count; i++) {
        if (listed[i].driver == added.driver)
            return SERRATE_OK;
        is_taken |= strcmp(listed[i].driver->name, name) == 0;
    }
    if (is_taken)
        return error_set(err, SERRATE_BAD_VALUE, "there is a kind of device named '%s' already", name);
    if (count == DRIVERS_MOST)
        return error_set(err, SERRATE_UNSUPPORTED, "there is no room for the driver '%s': a process has at most %d",
                         name, DRIVERS_MOST);
    listed[count] = added;
    atomic_store(&listed_count, count + 1);
    return SERRATE_OK;
}

serrate_status drivers_add(const serrate_driver *driver, const driver_extras *extras, serrate_error *err) {
    static const driver_extras none;
    TRY(check_table(driver, err));
    pthread_mutex_lock(&adding);
    serrate_status status = append((listed_driver){driver, extras ? extras : &none}, err);
    pthread_mutex_unlock(&adding);
    return status;
}

serrate_status serrate_driver_register(const serrate_driver *driver, serrate_error *err) {
    NEED(driver, err);
    load_once();
    return drivers_add(driver, NULL, err);
}
