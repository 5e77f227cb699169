/* The arithmetic that the kernels share.
 *
 * Activations lie in tiles [feature][TILE rows]. A vector then spans rows, so weights are read as they are stored and
 * LayerNorm needs no sum across a vector. A row's result depends on no other row.
 */
#include <math.h>
#include <stddef.h>
#include <string.h>
#ifdef __AVX512BF16__
#include <immintrin.h>
#endif

#if defined(__AVX512F__)
enum { LANES = 16, BLOCK = 8 };
#elif defined(__AVX__)
enum { LANES = 8, BLOCK = 6 }; /* 12 sums, 2 operands and a weight fill the 16 registers */
#else
enum { LANES = 4, BLOCK = 6 };
#endif
enum { TILE = 2 * LANES };

typedef float Vector __attribute__((vector_size(4 * LANES), may_alias));
typedef int Mask __attribute__((vector_size(4 * LANES)));
typedef Vector Line[2]; /* one feature of a tile */
#define BOTH(half) for (int half = 0; half < 2; half++)
#define UNROLLED _Pragma("GCC unroll 16")
#define INLINE static inline __attribute__((always_inline))

static const float EPSILON = 1e-5f; /* torch's */

/* A matrix that is read one number at a time. Its columns come in runs. */
typedef struct {
    const float *at;
    ptrdiff_t row_step, runs, run_step, columns, column_step;
} Scalars;

/* With `paired`, each number of the operands is really two of bfloat16, whose products are both added. */
INLINE Vector multiply_add(int paired, Vector sum, float left, Vector right) {
#ifdef __AVX512BF16__
    if (paired) return _mm512_dpbf16_ps(sum, (__m512bh)_mm512_set1_ps(left), (__m512bh)right);
#endif
    return sum + left * right;
}

INLINE void multiply_block(int paired, int count, int first, Scalars left, const Line *right, const float *bias,
                           const Line *added, Line *out) {
    Line sums[BLOCK];
    for (int row = 0; row < count; row++) BOTH(half) sums[row][half] = (Vector){0} + (bias ? bias[first + row] : 0);
    if (added) for (int row = 0; row < count; row++) BOTH(half) sums[row][half] += added[first + row][half];
    for (ptrdiff_t run = 0; run < left.runs; run++) {
        const float *at = left.at + first * left.row_step + run * left.run_step;
        for (ptrdiff_t column = 0; column < left.columns; column++, right++, at += left.column_step)
            for (int row = 0; row < count; row++) BOTH(half)
                sums[row][half] = multiply_add(paired, sums[row][half], at[row * left.row_step], (*right)[half]);
    }
    for (int row = 0; row < count; row++) BOTH(half) out[first + row][half] = sums[row][half];
}

/* out = left x right + bias + added. The last two may be left out, and `added` may be `out`. */
static __attribute__((noinline)) void multiply(int rows, Scalars left, const Line *right, const float *bias,
                                               const Line *added, Line *out) {
    int row = 0;
    for (; rows - row >= BLOCK && rows - row != BLOCK + 2; row += BLOCK)
        multiply_block(0, BLOCK, row, left, right, bias, added, out);
    for (; rows - row >= 4; row += 4) multiply_block(0, 4, row, left, right, bias, added, out);
    for (; row < rows; row++) multiply_block(0, 1, row, left, right, bias, added, out);
}

INLINE int least(int a, int b) { return a < b ? a : b; }
INLINE int tiles_of(int count) { return (count + TILE - 1) / TILE; }

INLINE float total(Vector vector) {
    float sum = 0;
    for (int lane = 0; lane < LANES; lane++) sum += vector[lane];
    return sum;
}

static void to_tile(const float *matrix, int rows, int width, Line *tile) {
    if (rows < TILE) memset(tile, 0, width * sizeof(Line));
    for (int row = 0; row < least(rows, TILE); row++)
        for (int at = 0; at < width; at++) ((float *)tile[at])[row] = matrix[row * width + at];
}

static void add_from_tile(const Line *tile, int rows, int width, float *matrix) {
    for (int row = 0; row < least(rows, TILE); row++)
        for (int at = 0; at < width; at++) matrix[row * width + at] += ((const float *)tile[at])[row];
}

INLINE Vector relu(Vector x) { return (Vector)((Mask)x & ~(x < 0)); } /* NaN stays, for the guards to find */

/* LayerNorm without a gain. The line after its result holds the scale, for the backward pass. */
static void standardise(int width, const Line *x, Line *standard) {
    Line mean = {0}, variance = {0}, scale;
    for (int at = 0; at < width; at++) BOTH(half) mean[half] += x[at][half];
    BOTH(half) mean[half] /= (float)width;
    for (int at = 0; at < width; at++) BOTH(half) variance[half] += (x[at][half] - mean[half]) * (x[at][half] - mean[half]);
    BOTH(half) for (int lane = 0; lane < LANES; lane++) scale[half][lane] = 1 / sqrtf(variance[half][lane] / width + EPSILON);
    for (int at = 0; at < width; at++) BOTH(half) standard[at][half] = (x[at][half] - mean[half]) * scale[half];
    BOTH(half) standard[width][half] = scale[half];
}

/* Takes slopes from after LayerNorm to before it, and adds those of its gain and shift to `sums`. */
static void unnormalise(int width, const float *gain, const Line *standard, Line *slope, Line *sums) {
    Line mean = {0}, along = {0};
    for (int at = 0; at < width; at++) BOTH(half) {
        if (sums) sums[at][0] += slope[at][half] * standard[at][half], sums[at][1] += slope[at][half];
        Vector scaled = slope[at][half] *= gain ? gain[at] : 1;
        mean[half] += scaled, along[half] += scaled * standard[at][half];
    }
    BOTH(half) mean[half] /= (float)width, along[half] /= (float)width;
    for (int at = 0; at < width; at++) BOTH(half)
        slope[at][half] = (slope[at][half] - mean[half] - standard[at][half] * along[half]) * standard[width][half];
}

/* Transposes `count` lines into TILE lines. Interleaving a square's two halves log2(LANES) times transposes it. */
static void turn(const Line *lines, int count, Line *turned) {
#ifndef __clang__ /* which shuffles only by literal indices */
    if (count == TILE) {
        Mask low;
        for (int lane = 0; lane < LANES; lane++) low[lane] = lane / 2 + lane % 2 * LANES;
        BOTH(down) BOTH(across) {
            Vector square[LANES], next[LANES];
            UNROLLED for (int at = 0; at < LANES; at++) square[at] = lines[down * LANES + at][across];
            UNROLLED for (int round = 1; round < LANES; round *= 2) {
                UNROLLED for (int at = 0; at < LANES; at++)
                    next[at] = __builtin_shuffle(square[at / 2], square[(at + LANES) / 2], low + at % 2 * LANES / 2);
                UNROLLED for (int at = 0; at < LANES; at++) square[at] = next[at];
            }
            UNROLLED for (int at = 0; at < LANES; at++) turned[across * LANES + at][down] = square[at];
        }
        return;
    }
#endif
    to_tile((const float *)lines, count, TILE, turned);
}

/* out[a][b] is, or with `adds` gains, the sum over all rows of left[a] * right[b]. Each of the two is tiles, a step apart. */
static void correlate(int tiles, const Line *left, int left_step, int height, const Line *right, int right_step, int width,
                      Line *turned, int adds, float *out) {
    Line product[height];
    for (int first = 0; first < width; first += TILE) {
        int count = least(width - first, TILE);
        for (int tile = 0; tile < tiles; tile++) turn(right + (ptrdiff_t)tile * right_step + first, count, turned + tile * TILE);
        multiply(height, (Scalars){(const float *)left, TILE, tiles, left_step * TILE, TILE, 1}, turned, NULL, NULL, product);
        for (int row = 0; row < height; row++)
            if (adds) for (int at = 0; at < count; at++) out[row * width + first + at] += ((float *)product[row])[at];
            else if (count == TILE) memcpy(out + row * width + first, product[row], sizeof(Line));
            else memcpy(out + row * width + first, product[row], count * sizeof(float));
    }
}
