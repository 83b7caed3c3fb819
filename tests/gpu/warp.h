// As much of CUDA as the kernels use. Each thread is a coroutine, which runs until its next shuffle or barrier.

#define _XOPEN_SOURCE 700
#include <math.h>
#include <string.h>
#include <ucontext.h>

#include <typeinfo>
#include <utility>

#define __global__
#define __device__ static
#define __shfl_xor_sync(mask, value, step) shuffle(value, step, __COUNTER__)
#define __shared__ static
#define __launch_bounds__(threads)
#define __syncthreads() wait_at(BARRIER - __COUNTER__)

static struct { unsigned x, y; } threadIdx, blockIdx, blockDim;
static int warpSize;

const int FINISHED = -1, BARRIER = -2;
static ucontext_t scheduler;
static struct {
    ucontext_t context;
    char stack[1 << 16];
    int place;  // The shuffle (from 0 up) or the barrier (from BARRIER down) at which it waits.
    double offered, published;
} threads[32][32];
#define THREAD threads[threadIdx.y][threadIdx.x]

static void wait_at(int place) {
    THREAD.place = place;
    if (warpSize * blockDim.y > 1) swapcontext(&THREAD.context, &scheduler);
}

template <typename V> static V shuffle(V value, int step, int place) {
    THREAD.offered = value;
    wait_at(place);
    return threads[threadIdx.y][threadIdx.x ^ step].published;
}

static void (*body)();
static void thread_main() {
    body();
    THREAD.place = FINISHED;
}

// Runs one warp to its next barrier, or to its end. False if its lanes part ways, which on a GPU is undefined.
static bool run_warp() {
    auto* lanes = threads[threadIdx.y];
    do {
        for (threadIdx.x = 0; threadIdx.x < warpSize; threadIdx.x++) swapcontext(&scheduler, &THREAD.context);
        for (int i = 0; i < warpSize; i++) {
            if (lanes[i].place != lanes[0].place) return false;
            lanes[i].published = lanes[i].offered;
        }
    } while (lanes[0].place >= 0);
    return true;
}

// Each warp runs as far ahead of the next as the barriers allow, so a missing one gives a wrong result.
static bool run_block() {
    for (threadIdx.y = 0; threadIdx.y < blockDim.y; threadIdx.y++)
        for (threadIdx.x = 0; threadIdx.x < warpSize; threadIdx.x++) {
            getcontext(&THREAD.context);
            THREAD.context.uc_stack.ss_sp = THREAD.stack;
            THREAD.context.uc_stack.ss_size = sizeof THREAD.stack;
            THREAD.context.uc_link = &scheduler;
            makecontext(&THREAD.context, thread_main, 0);
        }
    do {
        for (threadIdx.y = 0; threadIdx.y < blockDim.y; threadIdx.y++)
            if (!run_warp() || threads[threadIdx.y][0].place != threads[0][0].place) return false;
    } while (threads[0][0].place != FINISHED);
    return true;
}

static void** arguments;
template <typename... A, size_t... I> static void call(void (*kernel)(A...), std::index_sequence<I...>) {
    kernel(*static_cast<A*>(arguments[I])...);
}
template <typename... A> static void call(void (*kernel)(A...)) { call(kernel, std::index_sequence_for<A...>()); }
template <typename... A> static void describe(void (*)(A...), char* text) {
    (strcat(strcat(text, typeid(A).name()), " "), ...);
}

static int run_grid(int blocks) {
    threadIdx.x = threadIdx.y = 0;
    for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++) {
        if (warpSize * blockDim.y == 1) body();
        else if (!run_block()) return 1;
    }
    return 0;
}

#define EXPORT(kernel)                                                                        \
    extern "C" void describe_##kernel(char* text) { describe(kernel, text); }                 \
    extern "C" int run_##kernel(int blocks, int warps, int lanes, void** given) {             \
        blockDim.y = warps, warpSize = lanes, arguments = given, body = [] { call(kernel); }; \
        return run_grid(blocks);                                                              \
    }
