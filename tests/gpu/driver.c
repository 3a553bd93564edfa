// SPDX-License-Identifier: MIT
/* Using the first card. */
#include <dlfcn.h>

#include "device/library.h"
#include "gpu/check.h"

#define THREADS 256

/* out[thread] = thread * thread, after spinning for so many cycles. */
static const char ptx[] = ".version 6.3\n"
			  ".target sm_50\n"
			  ".address_size 64\n"
			  ".visible .entry square(.param .u64 out, .param .u64 cycles) {\n"
			  "  .reg .u32 %thread, %value;\n"
			  "  .reg .u64 %address, %now, %end;\n"
			  "  .reg .pred %early;\n"
			  "  ld.param.u64 %end, [cycles];\n"
			  "  mov.u64 %now, %clock64;\n"
			  "  add.u64 %end, %end, %now;\n"
			  "spin:\n"
			  "  mov.u64 %now, %clock64;\n"
			  "  setp.lt.u64 %early, %now, %end;\n"
			  "  @%early bra spin;\n"
			  "  ld.param.u64 %address, [out];\n"
			  "  cvta.to.global.u64 %address, %address;\n"
			  "  mov.u32 %thread, %tid.x;\n"
			  "  mad.wide.u32 %address, %thread, 4, %address;\n"
			  "  mul.lo.u32 %value, %thread, %thread;\n"
			  "  st.global.u32 [%address], %value;\n"
			  "  ret;\n"
			  "}\n";

struct driver cuda;
static struct CUfunc_st *kernel;
static unsigned long long out;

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

static void run_kernel(unsigned long long cycles)
{
	unsigned int results[THREADS];

	must(cuda.launch(kernel, 1, 1, 1, THREADS, 1, 1, 0, NULL, (void *[]){ &out, &cycles },
			 NULL));
	must(cuda.synchronise());
	must(cuda.copy_out(results, out, sizeof(results)));
	for (unsigned int i = 0; i < THREADS; i++)
		if (results[i] != i * i)
			fail("the kernel made %u the square of %u", results[i], i);
}

bool occupy(size_t size, unsigned long long *memory)
{
	int code = cuda.allocate(memory, size);
	struct CUmod_st *module;

	if (code == CUDA_NO_MEMORY)
		return false;
	must(code);
	/* At the far end, so that all of the memory has to be real. */
	out = *memory + size - THREADS * sizeof(unsigned int);
	must(cuda.load(&module, ptx));
	must(cuda.find(&kernel, module, "square"));
	run_kernel(0);
	return true;
}

void work(void)
{
	run_kernel(80000000);
}
