/* The forward and backward pass of small ReLU perceptrons, each in one call. fused.py is its only user.
 *
 * Activations lie in tiles [feature][TILE rows]. A vector then spans rows, so weights are read as they are stored and
 * LayerNorm needs no sum across a vector. A row's result depends on no other row.
 */
#include <math.h>
#include <stddef.h>
#include <string.h>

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
#define INLINE static inline __attribute__((always_inline))

static const float EPSILON = 1e-5f; /* torch's */

/* Parameters come as each layer's weight and bias, then each hidden layer's gain and shift if it has them. */
typedef struct {
    int members, normalised, has_gains, inputs_first, layers, widths[];
} Shape;

/* A matrix that is read one number at a time. Its columns come in runs. */
typedef struct {
    const float *at;
    ptrdiff_t row_step, runs, run_step, columns, column_step;
} Scalars;

INLINE void multiply_block(int count, int first, Scalars left, const Line *right, const float *bias, Line *out) {
    Line sums[BLOCK];
    for (int row = 0; row < count; row++) BOTH(half) sums[row][half] = (Vector){0} + (bias ? bias[first + row] : 0);
    for (ptrdiff_t run = 0; run < left.runs; run++) {
        const float *at = left.at + first * left.row_step + run * left.run_step;
        for (ptrdiff_t column = 0; column < left.columns; column++, right++, at += left.column_step)
            for (int row = 0; row < count; row++) BOTH(half) sums[row][half] += at[row * left.row_step] * (*right)[half];
    }
    for (int row = 0; row < count; row++) BOTH(half) out[first + row][half] = sums[row][half];
}

static __attribute__((noinline)) void multiply(int rows, Scalars left, const Line *right, const float *bias, Line *out) {
    int row = 0;
    for (; rows - row >= BLOCK && rows - row != BLOCK + 2; row += BLOCK) multiply_block(BLOCK, row, left, right, bias, out);
    for (; rows - row >= 4; row += 4) multiply_block(4, row, left, right, bias, out);
    for (; row < rows; row++) multiply_block(1, row, left, right, bias, out);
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

/* What the backward pass needs of one tile: each layer's input, after LayerNorm's result and scale if there is one. */
static int kept_lines(const Shape *shape, int layers) {
    int lines = 0;
    for (int layer = 0; layer < layers; layer++)
        lines += shape->widths[layer] + (layer && shape->normalised ? shape->widths[layer] + 1 : 0);
    return lines;
}

INLINE int input_line(const Shape *shape, int layer) { return kept_lines(shape, layer + 1) - shape->widths[layer]; }

static int widest(const Shape *shape) {
    int width = 0;
    for (int layer = 0; layer <= shape->layers; layer++) width = shape->widths[layer] > width ? shape->widths[layer] : width;
    return width;
}

static Scalars weights(const Shape *shape, float *const *parameters, int member, int layer, int transposed) {
    int inputs = shape->widths[layer], outputs = shape->widths[layer + 1];
    int input_step = shape->inputs_first ? outputs : 1, output_step = shape->inputs_first ? 1 : inputs;
    const float *at = parameters[2 * layer] + member * inputs * outputs;
    return transposed ? (Scalars){at, input_step, 1, 0, outputs, output_step}
                      : (Scalars){at, output_step, 1, 0, inputs, input_step};
}

/* Of the LayerNorm before this layer: 0 is its gain and 1 its shift. */
INLINE float *of_norm(const Shape *shape, float *const *parameters, int layer, int which) {
    return shape->has_gains && parameters ? parameters[2 * (shape->layers + layer - 1) + which] : NULL;
}

INLINE Vector relu(Vector x) { return (Vector)((Mask)x & ~(x < 0)); } /* NaN stays, for the guards to find */

static void normalise(int width, const float *gain, const float *shift, Line *x) {
    Line mean = {0}, variance = {0}, scale, *activated = x + width + 1;
    for (int at = 0; at < width; at++) BOTH(half) mean[half] += x[at][half];
    BOTH(half) mean[half] /= (float)width;
    for (int at = 0; at < width; at++) BOTH(half) variance[half] += (x[at][half] - mean[half]) * (x[at][half] - mean[half]);
    BOTH(half) for (int lane = 0; lane < LANES; lane++) scale[half][lane] = 1 / sqrtf(variance[half][lane] / width + EPSILON);
    for (int at = 0; at < width; at++) BOTH(half) {
        Vector standard = x[at][half] = (x[at][half] - mean[half]) * scale[half];
        activated[at][half] = relu(standard * (gain ? gain[at] : 1) + (shift ? shift[at] : 0));
    }
    BOTH(half) x[width][half] = scale[half];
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

/* out[a][b] is the sum over all rows of left[a] * right[b]. Each of the two is tiles, a step apart. */
static void correlate(int tiles, const Line *left, int left_step, int height, const Line *right, int right_step, int width,
                      Line *turned, float *out) {
    Line product[height];
    for (int first = 0; first < width; first += TILE) {
        int count = least(width - first, TILE);
        for (int tile = 0; tile < tiles; tile++)
            to_tile((const float *)(right + (ptrdiff_t)tile * right_step + first), count, TILE, turned + tile * TILE);
        multiply(height, (Scalars){(const float *)left, TILE, tiles, left_step * TILE, TILE, 1}, turned, NULL, product);
        for (int row = 0; row < height; row++)
            if (count == TILE) memcpy(out + row * width + first, product[row], sizeof(Line));
            else memcpy(out + row * width + first, product[row], count * sizeof(float));
    }
}

static void weight_gradients(const Shape *shape, int member, int layer, int tiles, const Line *input, const Line *slope,
                             Line *turned, float *const *gradients) {
    int inputs = shape->widths[layer], outputs = shape->widths[layer + 1], step = kept_lines(shape, shape->layers);
    float *weight = gradients[2 * layer] + member * inputs * outputs, *bias = gradients[2 * layer + 1] + member * outputs;
    if (shape->inputs_first) correlate(tiles, input, step, inputs, slope, outputs, outputs, turned, weight);
    else correlate(tiles, slope, outputs, outputs, input, step, inputs, turned, weight);
    for (int at = 0; at < outputs; at++) {
        Vector sum = {0};
        for (ptrdiff_t tile = 0; tile < tiles; tile++) BOTH(half) sum += slope[tile * outputs + at][half];
        bias[at] = total(sum);
    }
}

/* Floats of memory that the forward pass fills for the backward pass, with room for the latter's own work. */
size_t memory_needed(const Shape *shape, int rows) {
    size_t lines = shape->members * kept_lines(shape, shape->layers) + 2 * widest(shape) + TILE;
    return lines * tiles_of(rows) * TILE;
}

/* x is [rows][inputs] and y [members][rows][outputs]. Without `memory`, nothing is kept. */
void forward(const Shape *shape, float *const *parameters, int rows, const float *x, float *y, Line *memory) {
    int layers = shape->layers, step = kept_lines(shape, layers), outputs = shape->widths[layers];
    Line passing[step], last[outputs];
    memset(y, 0, sizeof(float) * shape->members * rows * outputs);
    for (ptrdiff_t member = 0; member < shape->members; member++)
        for (ptrdiff_t row = 0; row < rows; row += TILE) {
            Line *input = memory ? memory + (member * tiles_of(rows) + row / TILE) * step : passing;
            to_tile(x + row * shape->widths[0], rows - row, shape->widths[0], input);
            for (int layer = 0; layer < layers; layer++) {
                int width = shape->widths[layer + 1];
                Line *out = layer + 1 < layers ? input + shape->widths[layer] : last;
                const float *bias = parameters[2 * layer + 1] + member * width;
                multiply(width, weights(shape, parameters, member, layer, 0), input, bias, out);
                if (out == last) break;
                if (shape->normalised)
                    normalise(width, of_norm(shape, parameters, layer + 1, 0), of_norm(shape, parameters, layer + 1, 1), out);
                else for (int at = 0; at < width; at++) BOTH(half) out[at][half] = relu(out[at][half]);
                input = shape->normalised ? out + width + 1 : out;
            }
            add_from_tile(last, rows - row, outputs, y + (member * rows + row) * outputs);
        }
}

/* Writes the slopes of x and of the parameters, given those of y. Either may be left out. */
void backward(const Shape *shape, float *const *parameters, int rows, const float *y_slope, Line *memory, float *x_slope,
              float *const *gradients) {
    ptrdiff_t tiles = tiles_of(rows), step = kept_lines(shape, shape->layers), outputs = shape->widths[shape->layers];
    Line *slope = memory + shape->members * tiles * step, *earlier = slope + tiles * widest(shape);
    Line *turned = earlier + tiles * widest(shape), sums[widest(shape)];
    if (x_slope) memset(x_slope, 0, sizeof(float) * rows * shape->widths[0]);
    for (ptrdiff_t member = 0; member < shape->members; member++) {
        const Line *kept = memory + member * tiles * step;
        for (ptrdiff_t tile = 0; tile < tiles; tile++)
            to_tile(y_slope + (member * rows + tile * TILE) * outputs, rows - tile * TILE, outputs, slope + tile * outputs);
        for (int layer = shape->layers - 1; layer >= 0; layer--) {
            int width = shape->widths[layer], learns_gains = layer && of_norm(shape, gradients, layer, 0);
            const Line *inputs = kept + input_line(shape, layer);
            if (gradients) weight_gradients(shape, member, layer, tiles, inputs, slope, turned, gradients);
            if (!layer && !x_slope) break;
            memset(sums, 0, sizeof sums);
            for (ptrdiff_t tile = 0; tile < tiles; tile++) {
                const Line *input = inputs + tile * step;
                Line *out = earlier + tile * width;
                multiply(width, weights(shape, parameters, member, layer, 1), slope + tile * shape->widths[layer + 1], NULL, out);
                if (!layer) {
                    add_from_tile(out, rows - tile * TILE, width, x_slope + tile * TILE * width);
                    continue;
                }
                for (int at = 0; at < width; at++) BOTH(half) out[at][half] = (Vector)((Mask)out[at][half] & ~(input[at][half] <= 0));
                if (shape->normalised)
                    unnormalise(width, of_norm(shape, parameters, layer, 0), input - width - 1, out, learns_gains ? sums : NULL);
            }
            for (int at = 0; learns_gains && at < width; at++) BOTH(which) of_norm(shape, gradients, layer, which)[at] = total(sums[at][which]);
            Line *spare = slope;
            slope = earlier, earlier = spare;
        }
    }
}
