/* What the passes need from a device: the command's side of the backend calls.
 *
 * The agent carries each one out inside the traced process, on the thread whose launch it holds.
 * So the command shares no memory with the device but what backend_allocate_mapped gives it, and
 * each call costs a round trip. Once the program has died, every call fails or gives nothing. */
#ifndef REPLAY_BACKEND_H
#define REPLAY_BACKEND_H

#include "protocol/launch.h"
#include "ptx/image.h"

enum { MAX_MAPPINGS = 8 };

/* Memory that the command and the device share. */
struct mapping {
    void *memory; /* null if this entry is free */
    uint64_t device_address;
    size_t size;
};

/* The way to one agent. It is of use only while that agent holds a launch. */
struct backend {
    int socket;
    bool is_lost; /* the program has died */
    struct mapping mappings[MAX_MAPPINGS];
};

/* Closes the socket, and detaches what is still mapped. */
void backend_close(struct backend *backend);

/* Copies the held kernel's image into a pool. */
bool backend_read_image(struct backend *backend, struct pool *pool, struct image *image,
                        struct failure *failure);

/* Waits for all the work that the program has started. */
bool backend_synchronize(struct backend *backend, double timeout, struct failure *failure);

/* The program's own variable, and its allocation around an address. Sizes are 0 if unknown. */
void backend_find_variable(struct backend *backend, const struct launch *launch, const char *name,
                           uint64_t *address, uint64_t *size);
void backend_find_allocation(struct backend *backend, uint64_t address, uint64_t *start,
                             uint64_t *size);

/* Loads a copy of the launch's kernel, such that it can run in the same shape. */
bool backend_load(struct backend *backend, const struct launch *launch, const char *ptx,
                  struct backend_module **module, struct failure *failure);
void backend_unload(struct backend *backend, struct backend_module *module);
/* The address of a copy's variable, or 0 if it has no such one. */
uint64_t backend_variable(struct backend *backend, struct backend_module *module, const char *name);
/* The shared address just past all that a block may use. */
uint64_t backend_shared_limit(struct backend *backend, struct backend_module *module,
                              const struct launch *launch);
bool backend_start(struct backend *backend, struct backend_module *module,
                   const struct launch *launch, struct failure *failure);
enum backend_progress backend_poll(struct backend *backend, struct backend_module *module,
                                   struct failure *failure);

/* Device memory, and host memory that the device can reach. Each gives 0, or null, if there is no
 * room. */
uint64_t backend_allocate(struct backend *backend, size_t size);
void backend_release(struct backend *backend, uint64_t address);
/* The memory starts as zeros. */
void *backend_allocate_mapped(struct backend *backend, size_t size, uint64_t *device_address);
void backend_release_mapped(struct backend *backend, void *memory);

/* An address is any that a kernel could use. Each of these is done on return. */
bool backend_read(struct backend *backend, uint64_t address, void *bytes, size_t size,
                  struct failure *failure);
bool backend_write(struct backend *backend, uint64_t address, const void *bytes, size_t size,
                   struct failure *failure);
bool backend_copy(struct backend *backend, uint64_t to, uint64_t from, size_t size,
                  struct failure *failure);
bool backend_clear(struct backend *backend, uint64_t address, size_t size, struct failure *failure);

#endif
