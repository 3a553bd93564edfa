// SPDX-License-Identifier: MIT
/* Using the first card, and looking at it. */
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include "device/library.h"
#include "gpu/check.h"

#define THREADS 256

/* out[thread] = thread * thread */
static const char ptx[] = ".version 6.3\n"
			  ".target sm_50\n"
			  ".address_size 64\n"
			  ".visible .entry square(.param .u64 out) {\n"
			  "  .reg .u32 %thread, %value;\n"
			  "  .reg .u64 %address;\n"
			  "  ld.param.u64 %address, [out];\n"
			  "  cvta.to.global.u64 %address, %address;\n"
			  "  mov.u32 %thread, %tid.x;\n"
			  "  mad.wide.u32 %address, %thread, 4, %address;\n"
			  "  mul.lo.u32 %value, %thread, %thread;\n"
			  "  st.global.u32 [%address], %value;\n"
			  "  ret;\n"
			  "}\n";

struct driver cuda;

int start_cuda(void)
{
	static const struct symbol symbols[] = {
#define X(member, symbol, parameters) { #symbol, offsetof(struct driver, member) },
		CUDA_FUNCTIONS(X) COMPUTE_FUNCTIONS(X)
#undef X
	};
	void *library = dlopen(CUDA_LIBRARY, RTLD_NOW);

	if (!library)
		fail("%s", dlerror());
	for (size_t i = 0; i < COUNT_OF(symbols); i++)
		if (!dlsym(library, symbols[i].name))
			fail("the driver lacks %s; these checks need R470 or later",
			     symbols[i].name);
	gpulock_library_bind(library, symbols, COUNT_OF(symbols), &cuda);
	return cuda.init(0);
}

void start_context(void)
{
	struct CUctx_st *context;
	int device;

	must(start_cuda());
	must(cuda.get(&device, 0));
	must(cuda.retain(&context, device));
	must(cuda.set_context(context));
}

bool occupy(size_t size, unsigned long long *memory)
{
	unsigned int results[THREADS];
	int code = cuda.allocate(memory, size);
	/* At the far end, so that all of the memory has to be real. */
	unsigned long long out;
	struct CUfunc_st *kernel;
	struct CUmod_st *module;

	if (code == CUDA_NO_MEMORY)
		return false;
	must(code);
	out = *memory + size - sizeof(results);
	must(cuda.load(&module, ptx));
	must(cuda.find(&kernel, module, "square"));
	must(cuda.launch(kernel, 1, 1, 1, THREADS, 1, 1, 0, NULL, (void *[]){ &out }, NULL));
	must(cuda.synchronise());
	must(cuda.copy_out(results, out, sizeof(results)));
	for (unsigned int i = 0; i < THREADS; i++)
		if (results[i] != i * i)
			fail("the kernel made %u the square of %u", results[i], i);
	return true;
}

size_t most_of_the_card(void)
{
	size_t *left = mmap(NULL, sizeof(*left), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
			    -1, 0);
	size_t total;
	pid_t measurer;

	must(left == MAP_FAILED);
	measurer = spawn();
	if (!measurer) {
		start_context();
		must(cuda.memory_left(left, &total));
		_exit(0);
	}
	if (!succeeds(measurer))
		fail("cannot measure the card's memory");
	return *left / 10 * 7 >> 20 << 20;
}

const struct snapshot *take_snapshot(void)
{
	static struct snapshot *snapshot;

	gpulock_snapshot_free(snapshot);
	must(gpulock_snapshot_take(&snapshot));
	for (enum source source = 0; source < SOURCE_COUNT; source++)
		if (snapshot->sources[source].error)
			printf("%s: %s\n", gpulock_source_name(source),
			       snapshot->sources[source].message);
	return snapshot;
}

const struct resource *first_card(const struct snapshot *snapshot)
{
	for (size_t i = 0; i < snapshot->inventory.count; i++)
		if (!snapshot->inventory.devices[i].ordinal)
			return &snapshot->resources[i];
	fail("status has no device 0");
}

void need_two_contexts(void)
{
	if (first_card(take_snapshot())->device->exclusive)
		skip("the card admits only one process");
}
