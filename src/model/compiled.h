/* A Stan program's model, as an engine sees it that runs the code on another device. Local. */
#ifndef LEAP_MODEL_COMPILED_H
#define LEAP_MODEL_COMPILED_H

#include "jit/code.h"
#include "model/model.h"

typedef struct {
    const leap_code *code;
    leap_context *context; /* in which the setup block ran */
    void *data;            /* what the setup block computed: the code's struct data */
    int64_t *rows;         /* as leap_compiled.count_rows gives them */
} leap_compiled_model;

/* The model must not be a callback's. */
const leap_compiled_model *leap_compiled_model_of(const leap_model *model);

#endif
