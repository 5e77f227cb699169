/* The forward and backward pass of a small transformer, each in one call. tokens.py is its only user.
 *
 * A network is a list of steps, which read and write the lines of one tile of samples. The input comes first in them. No
 * line is written twice, so the backward pass can walk the list in reverse, with a slope for each line.
 */
#include "tiles.h"

enum { AFFINE, NORM, MASK, ATTEND };
enum { NONE = -1 };
static const float MASKED = -1e9f, NEGLIGIBLE = -60;
static const float ROUNDING = 3 << 22; /* adding it leaves the nearest whole number in a float's lowest bits */

/* Token t has `width` lines, from start + t * step. */
typedef struct {
    int start, tokens, width, step;
} Span;

/* Member m's values begin at start + m * step in the parameter of this index. */
typedef struct {
    int index, start, step;
} Parameter;

typedef struct {
    int kind, rectified, heads;
    Parameter weight, bias;
    Span from, to, added, keys, values, mask, shares;
} Step;

typedef struct {
    int members, inputs, lines, count;
    Span result;
    Step steps[];
} Program;

INLINE Line *token(Line *lines, Span span, int number) {
    return span.start == NONE ? NULL : lines + span.start + number * span.step;
}

INLINE float *of_member(float *const *parameters, Parameter parameter, int member) {
    return parameter.index == NONE ? NULL : parameters[parameter.index] + parameter.start + member * parameter.step;
}

INLINE Vector either(Mask first, Vector a, Vector b) { return (Vector)(((Mask)a & first) | ((Mask)b & ~first)); }

/* For x <= 0. It splits off a power of two, and sums Taylor's series for the rest. */
INLINE Vector exponential(Vector x) {
    Mask vanishes = x < NEGLIGIBLE;
    x = either(vanishes, (Vector){0}, x);
    Vector power = x * (float)M_LOG2E + ROUNDING, rest = x - (power - ROUNDING) * (float)M_LN2, sum = (Vector){0} + 1;
    for (int term = 7; term; term--) sum = 1 + sum * rest * (1.0f / term);
    return either(vanishes, (Vector){0}, sum * (Vector)((((Mask)power + 127) & 255) << 23));
}

INLINE void dot(int width, const Line *a, const Line *b, Vector *sum) {
    Line total = {0};
    for (int at = 0; at < width; at++) BOTH(half) total[half] += a[at][half] * b[at][half];
    BOTH(half) sum[half] = total[half];
}

INLINE void add_scaled(int width, const Vector *factor, const Line *x, Line *out) {
    Line held = {factor[0], factor[1]};
    for (int at = 0; at < width; at++) BOTH(half) out[at][half] += held[half] * x[at][half];
}

INLINE void add(int width, const Line *x, Line *out) {
    for (int at = 0; at < width; at++) BOTH(half) out[at][half] += x[at][half];
}

static void softmax(int count, Line *x) {
    BOTH(half) {
        Vector most = x[0][half], sum = {0};
        for (int at = 1; at < count; at++) most = either(x[at][half] > most, x[at][half], most);
        for (int at = 0; at < count; at++) sum += x[at][half] = exponential(x[at][half] - most);
        for (int at = 0; at < count; at++) x[at][half] /= sum;
    }
}

static void attend(const Step *step, int query, Line *lines) {
    int width = step->to.width / step->heads, keys = step->keys.tokens;
    Line *asked = token(lines, step->from, query), *out = token(lines, step->to, query);
    Line *shares = token(lines, step->shares, query);
    float scale = 1 / sqrtf(width);
    memset(out, 0, step->to.width * sizeof(Line));
    for (int first = 0; first < step->to.width; first += width, shares += keys) {
        for (int key = 0; key < keys; key++) {
            dot(width, asked + first, token(lines, step->keys, key) + first, shares[key]);
            BOTH(half) shares[key][half] = shares[key][half] * scale + (*token(lines, step->mask, key))[half];
        }
        softmax(keys, shares);
        for (int key = 0; key < keys; key++) add_scaled(width, shares[key], token(lines, step->values, key) + first, out + first);
    }
}

static void unattend(const Step *step, int query, Line *lines, Line *slopes) {
    int width = step->to.width / step->heads, keys = step->keys.tokens;
    Line *shares = token(lines, step->shares, query), *of_shares = token(slopes, step->shares, query);
    float scale = 1 / sqrtf(width);
    for (int first = 0; first < step->to.width; first += width, shares += keys) {
        Line *above = token(slopes, step->to, query) + first, mean, of_score;
        for (int key = 0; key < keys; key++) {
            dot(width, above, token(lines, step->values, key) + first, of_shares[key]);
            add_scaled(width, shares[key], above, token(slopes, step->values, key) + first);
        }
        dot(keys, shares, of_shares, mean);
        for (int key = 0; key < keys; key++) {
            BOTH(half) of_score[half] = shares[key][half] * (of_shares[key][half] - mean[half]) * scale;
            add_scaled(width, of_score, token(lines, step->keys, key) + first, token(slopes, step->from, query) + first);
            add_scaled(width, of_score, token(lines, step->from, query) + first, token(slopes, step->keys, key) + first);
        }
    }
}

static void take(const Step *step, float *const *parameters, int member, Line *lines) {
    int inputs = step->from.width, outputs = step->to.width;
    Scalars weights = {of_member(parameters, step->weight, member), 1, 1, 0, inputs, outputs};
    for (int number = 0; number < step->to.tokens; number++) {
        Line *in = token(lines, step->from, number), *out = token(lines, step->to, number);
        switch (step->kind) {
        case AFFINE:
            multiply(outputs, weights, in, of_member(parameters, step->bias, member), token(lines, step->added, number), out);
            if (step->rectified) for (int at = 0; at < outputs; at++) BOTH(half) out[at][half] = relu(out[at][half]);
            break;
        case NORM: standardise(inputs, in, out); break;
        case MASK: BOTH(half) (*out)[half] = in ? either((*in)[half] > 0.5f, (Vector){0}, (Vector){0} + MASKED) : (Vector){0}; break;
        case ATTEND: attend(step, number, lines); break;
        }
    }
}

/* Adds to the slopes of what the step read. Lines before `first_wanted` need none. */
static void retrace(const Step *step, float *const *parameters, int member, int first_wanted, Line *lines, Line *slopes) {
    int inputs = step->from.width, outputs = step->to.width;
    Scalars transposed = {of_member(parameters, step->weight, member), outputs, 1, 0, outputs, 1};
    for (int number = 0; number < step->to.tokens; number++) {
        Line *out = token(lines, step->to, number), *above = token(slopes, step->to, number);
        Line *below = token(slopes, step->from, number), *beside = token(slopes, step->added, number);
        switch (step->kind) {
        case AFFINE:
            if (step->rectified)
                for (int at = 0; at < outputs; at++) BOTH(half) above[at][half] = either(out[at][half] <= 0, (Vector){0}, above[at][half]);
            if (beside) add(outputs, above, beside);
            if (step->from.start >= first_wanted) multiply(inputs, transposed, above, NULL, below, below);
            break;
        case NORM: unnormalise(inputs, NULL, out, above, NULL), add(inputs, above, below); break;
        case ATTEND: unattend(step, number, lines, slopes); break;
        }
    }
}

static void add_gradients(const Step *step, float *const *gradients, int member, Line *lines, Line *slopes, Line *turned) {
    float *weight = of_member(gradients, step->weight, member), *bias = of_member(gradients, step->bias, member);
    Span from = step->from, to = step->to;
    if (weight) correlate(to.tokens, lines + from.start, from.step, from.width, slopes + to.start, to.step, to.width, turned, 1, weight);
    for (int at = 0; bias && at < to.width; at++) {
        Vector sum = {0};
        for (int number = 0; number < to.tokens; number++) BOTH(half) sum += token(slopes, to, number)[at][half];
        bias[at] += total(sum);
    }
}

/* Floats of memory that the forward pass fills for the backward pass. */
size_t memory_needed(const Program *program, int rows) {
    return (size_t)program->members * tiles_of(rows) * program->lines * TILE;
}

/* Floats of memory that either pass works in. */
size_t scratch_needed(const Program *program) {
    int tokens = 0;
    for (int at = 0; at < program->count; at++) tokens = program->steps[at].to.tokens > tokens ? program->steps[at].to.tokens : tokens;
    return (size_t)(program->lines + tokens * TILE) * TILE;
}

/* x is [rows][inputs] and y [members][rows][outputs]. Without `memory`, nothing is kept. */
void forward(const Program *program, float *const *parameters, int rows, Line *scratch, const float *x, float *y, Line *memory) {
    ptrdiff_t outputs = program->result.width;
    memset(y, 0, sizeof(float) * program->members * rows * outputs);
    for (ptrdiff_t member = 0; member < program->members; member++)
        for (ptrdiff_t row = 0; row < rows; row += TILE) {
            Line *lines = memory ? memory + (member * tiles_of(rows) + row / TILE) * program->lines : scratch;
            to_tile(x + row * program->inputs, rows - row, program->inputs, lines);
            for (int at = 0; at < program->count; at++) take(program->steps + at, parameters, member, lines);
            add_from_tile(lines + program->result.start, rows - row, outputs, y + (member * rows + row) * outputs);
        }
}

/* Writes the slopes of x, and adds those of the parameters to `gradients`, given those of y. Either may be left out. */
void backward(const Program *program, float *const *parameters, int rows, Line *slopes, const float *y_slope, Line *memory,
              float *x_slope, float *const *gradients) {
    ptrdiff_t outputs = program->result.width;
    if (x_slope) memset(x_slope, 0, sizeof(float) * rows * program->inputs);
    for (ptrdiff_t member = 0; member < program->members; member++)
        for (ptrdiff_t row = 0; row < rows; row += TILE) {
            Line *lines = memory + (member * tiles_of(rows) + row / TILE) * program->lines;
            memset(slopes, 0, program->lines * sizeof(Line));
            to_tile(y_slope + (member * rows + row) * outputs, rows - row, outputs, slopes + program->result.start);
            for (int at = program->count - 1; at >= 0; at--) {
                retrace(program->steps + at, parameters, member, x_slope ? 0 : program->inputs, lines, slopes);
                if (gradients) add_gradients(program->steps + at, gradients, member, lines, slopes, slopes + program->lines);
            }
            if (x_slope) add_from_tile(slopes, rows - row, program->inputs, x_slope + row * program->inputs);
        }
}
