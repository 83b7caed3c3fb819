// As much of CUDA as the kernels use. Each lane of a warp is a coroutine, which runs until its next shuffle.

#define _XOPEN_SOURCE 700
#include <string.h>
#include <ucontext.h>

#include <typeinfo>
#include <utility>

#define __global__
#define __device__ static
#define __shfl_xor_sync(mask, value, step) shuffle(value, step, __COUNTER__)

static struct { unsigned x; } threadIdx, blockIdx;
static int warpSize;

const int FINISHED = -1;
static ucontext_t scheduler;
static struct {
    ucontext_t context;
    char stack[1 << 16];
    int place;  // The shuffle at which it waits.
    double offered, published;
} lanes[32];

template <typename V> static V shuffle(V value, int step, int place) {
    lanes[threadIdx.x].offered = value;
    lanes[threadIdx.x].place = place;
    swapcontext(&lanes[threadIdx.x].context, &scheduler);
    return lanes[threadIdx.x ^ step].published;
}

static void (*body)();
static void lane_main() {
    body();
    lanes[threadIdx.x].place = FINISHED;
}

// False if the lanes part ways at a shuffle, which on a GPU is undefined.
static bool run_warp() {
    for (int i = 0; i < warpSize; i++) {
        getcontext(&lanes[i].context);
        lanes[i].context.uc_stack.ss_sp = lanes[i].stack;
        lanes[i].context.uc_stack.ss_size = sizeof lanes[i].stack;
        lanes[i].context.uc_link = &scheduler;
        makecontext(&lanes[i].context, lane_main, 0);
    }
    do {
        for (threadIdx.x = 0; threadIdx.x < warpSize; threadIdx.x++)
            swapcontext(&scheduler, &lanes[threadIdx.x].context);
        for (int i = 0; i < warpSize; i++) {
            if (lanes[i].place != lanes[0].place) return false;
            lanes[i].published = lanes[i].offered;
        }
    } while (lanes[0].place != FINISHED);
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
    threadIdx.x = 0;
    for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++) {
        if (warpSize == 1) body();
        else if (!run_warp()) return 1;
    }
    return 0;
}

#define EXPORT(kernel)                                                        \
    extern "C" void describe_##kernel(char* text) { describe(kernel, text); } \
    extern "C" int run_##kernel(int blocks, int width, void** given) {        \
        warpSize = width, arguments = given, body = [] { call(kernel); };     \
        return run_grid(blocks);                                              \
    }
