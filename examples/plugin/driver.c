/* A plug-in with two devices. toy:0 takes C, which it gives to $TOY_CC, or else to cc. toy:1 takes LLVM IR, which it
 * gives to $TOY_CLANG, or else to clang-22. Each request is done before it returns, so there are no streams. */
#include "link.h"

#include <fcntl.h>
#include <pthread.h>
#include <serrate/plugin.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef TOY_FIRMWARE
#define TOY_FIRMWARE "toy_firmware" /* found by PATH */
#endif

typedef struct toy {
    int link;
    pthread_mutex_t lock;
} toy;

static toy toys[2] = {{.lock = PTHREAD_MUTEX_INITIALIZER}, {.lock = PTHREAD_MUTEX_INITIALIZER}};

/* Gives its process, or -1. */
static pid_t start(const char *const *command, int input) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    pid_t process;
    int fault = posix_spawnp(&process, command[0], &actions, NULL, (char *const *)command, environ);
    posix_spawn_file_actions_destroy(&actions);
    return fault ? -1 : process;
}

static serrate_status open_toy(serrate_device *device, serrate_error *err) {
    if (device->index > 1)
        return serrate_driver_fail(err, SERRATE_UNSUPPORTED, "there are only toy:0 and toy:1");
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return serrate_driver_fail(err, SERRATE_INTERNAL, "cannot connect to the toy device");
    bool has_started = start((const char *[]){TOY_FIRMWARE, NULL}, ends[1]) > 0;
    close(ends[1]);
    if (!has_started) {
        close(ends[0]);
        return serrate_driver_fail(err, SERRATE_UNSUPPORTED, "cannot start " TOY_FIRMWARE);
    }
    toys[device->index].link = ends[0];
    device->state = &toys[device->index];
    device->task_count = 4;
    snprintf(device->name, sizeof device->name, "Toy accelerator");
    snprintf(device->target, sizeof device->target, "%s", device->index == 0 ? "plugin-c" : "plugin-llvm");
    return SERRATE_OK;
}

/* Gives the reply, or zero if the link is broken. `fetched` is for TOY_READ. */
static int64_t ask(serrate_device *device, toy_request request, const void *attached, void *fetched) {
    toy *own = device->state;
    int64_t reply;
    pthread_mutex_lock(&own->lock);
    bool is_answered = toy_send(own->link, &request, sizeof request) &&
                       toy_send(own->link, attached, (size_t)request.size_bytes) &&
                       toy_receive(own->link, &reply, sizeof reply) &&
                       (!fetched || toy_receive(own->link, fetched, (size_t)request.operands[1]));
    pthread_mutex_unlock(&own->lock);
    return is_answered ? reply : 0;
}

static serrate_status check(int64_t reply, serrate_error *err) {
    return reply ? SERRATE_OK : serrate_driver_fail(err, SERRATE_INTERNAL, "a request to the toy device has failed");
}

static serrate_status allocate(serrate_device *device, void *stream, size_t size_bytes, void **out,
                               serrate_error *err) {
    (void)stream;
    *out = toy_pointer(ask(device, (toy_request){TOY_ALLOCATE, {(int64_t)size_bytes}, 0}, NULL, NULL));
    return *out ? SERRATE_OK : serrate_driver_fail(err, SERRATE_NO_MEMORY, "the toy device is out of memory");
}

static void release(serrate_device *device, void *stream, void *memory, size_t size_bytes) {
    (void)stream, (void)size_bytes;
    ask(device, (toy_request){TOY_RELEASE, {(intptr_t)memory}, 0}, NULL, NULL);
}

static serrate_status copy(serrate_device *device, void *stream, serrate_copy_direction direction, void *to,
                           const void *from, size_t size_bytes, serrate_error *err) {
    (void)stream;
    int64_t size = (int64_t)size_bytes;
    if (direction == SERRATE_COPY_UPLOAD)
        return check(ask(device, (toy_request){TOY_WRITE, {(intptr_t)to}, size}, from, NULL), err);
    if (direction == SERRATE_COPY_DOWNLOAD)
        return check(ask(device, (toy_request){TOY_READ, {(intptr_t)from, size}, 0}, NULL, to), err);
    return check(ask(device, (toy_request){TOY_MOVE, {(intptr_t)to, (intptr_t)from, size}, 0}, NULL, NULL), err);
}

static const char *setting(const char *name, const char *otherwise) {
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

static bool compile(const serrate_device *device, const char *code, const char *path) {
    bool is_c = device->index == 0;
    const char *compiler = is_c ? setting("TOY_CC", "cc") : setting("TOY_CLANG", "clang-22");
    const char *command[] = {compiler, "-O1", "-w", "-shared", "-fPIC", "-o", path, is_c ? "-xc" : "-xir",
                             "-",      "-lm", NULL};
    FILE *source = tmpfile();
    if (!source)
        return false;
    pid_t process = fputs(code, source) >= 0 && fseek(source, 0, SEEK_SET) == 0 ? start(command, fileno(source)) : -1;
    fclose(source);
    int status = 1;
    while (process > 0 && waitpid(process, &status, 0) < 0 && errno == EINTR)
        continue;
    return status == 0;
}

static serrate_status load(serrate_device *device, const void *code, size_t size_bytes, void **module,
                           serrate_error *err) {
    (void)size_bytes;
    char path[4096];
    snprintf(path, sizeof path, "%s/toy-XXXXXX", setting("TMPDIR", "/tmp"));
    int file = mkostemp(path, O_CLOEXEC);
    if (file < 0)
        return serrate_driver_fail(err, SERRATE_INTERNAL, "cannot make a file for the toy device's program");
    close(file);
    bool is_compiled = compile(device, code, path);
    toy_request request = {TOY_LOAD, {0}, (int64_t)strlen(path) + 1};
    *module = is_compiled ? toy_pointer(ask(device, request, path, NULL)) : NULL;
    unlink(path);
    return is_compiled ? check((intptr_t)*module, err)
                       : serrate_driver_fail(err, SERRATE_INTERNAL, "the toy device's compiler has failed");
}

static void unload(serrate_device *device, void *module) {
    ask(device, (toy_request){TOY_UNLOAD, {(intptr_t)module}, 0}, NULL, NULL);
}

static serrate_status find_kernel(serrate_device *device, void *module, const char *name, void **kernel,
                                  serrate_error *err) {
    toy_request request = {TOY_FIND, {(intptr_t)module}, (int64_t)strlen(name) + 1};
    *kernel = toy_pointer(ask(device, request, name, NULL));
    return check((intptr_t)*kernel, err);
}

static serrate_status launch(serrate_device *device, void *stream, const serrate_launch *launch, serrate_error *err) {
    (void)stream;
    toy_request request = {TOY_RUN,
                           {(intptr_t)launch->kernel, launch->group_count * launch->group_size},
                           launch->word_count * (int64_t)sizeof *launch->words};
    return check(ask(device, request, launch->words, NULL), err);
}

static serrate_status synchronize(serrate_device *device, void *stream, serrate_error *err) {
    (void)device, (void)stream, (void)err;
    return SERRATE_OK;
}

const serrate_driver *serrate_plugin_driver(void) {
    static const serrate_driver driver = {
        .version = SERRATE_DRIVER_VERSION,
        .name = "toy",
        .open = open_toy,
        .allocate = allocate,
        .release = release,
        .copy = copy,
        .load = load,
        .unload = unload,
        .find_kernel = find_kernel,
        .launch = launch,
        .synchronize = synchronize,
    };
    return &driver;
}
