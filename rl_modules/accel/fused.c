/* The forward and backward pass of small ReLU perceptrons, each in one call. fused.py is its only user. */
#include "tiles.h"

#include "bf16.h"

/* Parameters come as each layer's weight and bias, then each hidden layer's gain and shift if it has them. */
typedef struct {
    int members, in_bf16, normalised, has_gains, inputs_first, layers, widths[];
} Shape;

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

int has_bf16(void) { return HAS_BF16; }

INLINE int is_lowered(const Shape *shape, int layer) { return shape->in_bf16 && layer > 0 && layer + 1 < shape->layers; }

/* A layer's weights as its product reads them. In bfloat16, each layer has its own part of `scratch`. */
static Scalars operand(const Shape *shape, float *const *parameters, int member, int layer, int transposed, Vector *scratch) {
    Scalars plain = weights(shape, parameters, member, layer, transposed);
    if (!is_lowered(shape, layer)) return plain;
    for (int before = 1; before < layer; before++) scratch += shape->widths[before] * shape->widths[before + 1] / TILE;
    return pack_matrix(shape->widths[layer + !transposed], plain, scratch);
}

static void apply(const Shape *shape, int layer, int rows, Scalars left, const Line *right, const float *bias, Line *out) {
    if (is_lowered(shape, layer)) multiply_in_bf16(rows, left, right, bias, out);
    else multiply(rows, left, right, bias, NULL, out);
}

/* Of the LayerNorm before this layer: 0 is its gain and 1 its shift. */
INLINE float *of_norm(const Shape *shape, float *const *parameters, int layer, int which) {
    return shape->has_gains && parameters ? parameters[2 * (shape->layers + layer - 1) + which] : NULL;
}

static void normalise(int width, const float *gain, const float *shift, Line *x) {
    Line *activated = x + width + 1;
    standardise(width, x, x);
    for (int at = 0; at < width; at++) BOTH(half)
        activated[at][half] = relu(x[at][half] * (gain ? gain[at] : 1) + (shift ? shift[at] : 0));
}

static void weight_gradients(const Shape *shape, int member, int layer, int tiles, const Line *input, const Line *slope,
                             Line *turned, float *const *gradients) {
    int inputs = shape->widths[layer], outputs = shape->widths[layer + 1], step = kept_lines(shape, shape->layers);
    float *weight = gradients[2 * layer] + member * inputs * outputs, *bias = gradients[2 * layer + 1] + member * outputs;
    if (is_lowered(shape, layer) && shape->inputs_first) correlate_in_bf16(tiles, input, step, inputs, slope, outputs, outputs, turned, weight);
    else if (is_lowered(shape, layer)) correlate_in_bf16(tiles, slope, outputs, outputs, input, step, inputs, turned, weight);
    else if (shape->inputs_first) correlate(tiles, input, step, inputs, slope, outputs, outputs, turned, 0, weight);
    else correlate(tiles, slope, outputs, outputs, input, step, inputs, turned, 0, weight);
    for (int at = 0; at < outputs; at++) {
        Vector sum = {0};
        for (ptrdiff_t tile = 0; tile < tiles; tile++) BOTH(half) sum += slope[tile * outputs + at][half];
        bias[at] = total(sum);
    }
}

/* Floats of memory that the forward pass fills for the backward pass, with room for the latter's own work. */
size_t memory_needed(const Shape *shape, int rows) {
    size_t lines = shape->members * kept_lines(shape, shape->layers) + 2 * widest(shape) + TILE;
    lines += shape->in_bf16 * widest(shape) / 2;
    return lines * tiles_of(rows) * TILE;
}

/* x is [rows][inputs] and y [members][rows][outputs]. Without `memory`, nothing is kept. */
void forward(const Shape *shape, float *const *parameters, int rows, Vector *scratch, const float *x, float *y, Line *memory) {
    int layers = shape->layers, step = kept_lines(shape, layers), outputs = shape->widths[layers];
    Line passing[step], last[outputs];
    memset(y, 0, sizeof(float) * shape->members * rows * outputs);
    for (ptrdiff_t member = 0; member < shape->members; member++) {
        Scalars left[layers];
        for (int layer = 0; layer < layers; layer++) left[layer] = operand(shape, parameters, member, layer, 0, scratch);
        for (ptrdiff_t row = 0; row < rows; row += TILE) {
            Line *input = memory ? memory + (member * tiles_of(rows) + row / TILE) * step : passing;
            to_tile(x + row * shape->widths[0], rows - row, shape->widths[0], input);
            for (int layer = 0; layer < layers; layer++) {
                int width = shape->widths[layer + 1];
                Line *out = layer + 1 < layers ? input + shape->widths[layer] : last;
                const float *bias = parameters[2 * layer + 1] + member * width;
                apply(shape, layer, width, left[layer], input, bias, out);
                if (out == last) break;
                if (shape->normalised)
                    normalise(width, of_norm(shape, parameters, layer + 1, 0), of_norm(shape, parameters, layer + 1, 1), out);
                else for (int at = 0; at < width; at++) BOTH(half) out[at][half] = relu(out[at][half]);
                input = shape->normalised ? out + width + 1 : out;
            }
            add_from_tile(last, rows - row, outputs, y + (member * rows + row) * outputs);
        }
    }
}

/* Writes the slopes of x and of the parameters, given those of y. Either may be left out. */
void backward(const Shape *shape, float *const *parameters, int rows, Vector *scratch, const float *y_slope, Line *memory,
              float *x_slope, float *const *gradients) {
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
            Scalars left = operand(shape, parameters, member, layer, 1, scratch);
            for (ptrdiff_t tile = 0; tile < tiles; tile++) {
                const Line *input = inputs + tile * step;
                Line *out = earlier + tile * width;
                apply(shape, layer, width, left, slope + tile * shape->widths[layer + 1], NULL, out);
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
