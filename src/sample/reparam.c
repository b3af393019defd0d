#include "sample/reparam.h"

#include "base/minmax.h"
#include "job/probes.h"
#include "reparam/words.h"

typedef struct {
    leap_structure *structure;
    leap_arena *arena;
} structure_copy;

static void allocate_lists(void *context)
{
    const structure_copy *copy = context;
    leap_structure *s = copy->structure;
    s->blocks = LEAP_NEW(copy->arena, leap_effect_block, (size_t)s->n_blocks);
    s->globals = LEAP_NEW(copy->arena, int64_t, (size_t)s->n_globals);
    s->hypers = LEAP_NEW(copy->arena, leap_hyperparameter, (size_t)s->n_hypers);
}

/* Collective, and agreed. Gives the later groups the structure, without families or parents. */
static leap_status share_structure(const leap_grid *grid, structure_copy copy, leap_error *err)
{
    leap_structure *s = copy.structure;
    leap_comm_broadcast(grid->peers, s, sizeof *s, 0);
    leap_status st = LEAP_OK;
    if (grid->group_index > 0)
        st = copy.arena ? leap_arena_run(copy.arena, allocate_lists, &copy, err)
                        : LEAP_OUT_OF_MEMORY(err);
    st = leap_comm_agree(grid->world, st, err);
    if (st != LEAP_OK || s->n_blocks == 0)
        return st;
    leap_comm_broadcast(grid->peers, s->blocks, (size_t)s->n_blocks * sizeof *s->blocks, 0);
    leap_comm_broadcast(grid->peers, s->globals, (size_t)s->n_globals * sizeof *s->globals, 0);
    leap_comm_broadcast(grid->peers, s->hypers, (size_t)s->n_hypers * sizeof *s->hypers, 0);
    for (int b = 0; grid->group_index > 0 && b < s->n_blocks; b++) {
        s->blocks[b].family = NULL;
        s->blocks[b].parents = NULL;
        s->blocks[b].n_parents = 0;
    }
    return LEAP_OK;
}

leap_status leap_reparam_find_structure(leap_sampling_run *s, leap_error *err)
{
    const leap_sampler_settings *settings = &s->record.settings;
    if (s->has_sought_structure || settings->transform_length == 0 ||
        !leap_settings_may_fit_transform(&s->settings))
        return LEAP_OK;
    leap_arena_destroy(s->structure_arena);
    s->structure_arena = leap_arena_create();
    s->reparam.oracle = leap_probes_oracle(s->job);
    int64_t n_gradients = 0;
    const leap_status st = leap_probes_find_structure(s->job, s->structure_arena,
                                                      &s->reparam.structure, &n_gradients, err);
    s->has_sought_structure = st == LEAP_OK;
    if (!s->record.past.has_chains) /* a run counts them once, however often it is resumed */
        s->counts.n_start_gradients += n_gradients;
    const leap_transform_room room =
        leap_words_count(&s->reparam.structure, leap_words_room_of(settings));
    if (room.n_words == 0 ||
        (s->record.past.has_chains && room.n_vectors > settings->n_transform_vectors))
        s->reparam.structure.n_blocks = 0;
    if (st != LEAP_OK)
        return st;
    return share_structure(&s->job->grid,
                           (structure_copy){&s->reparam.structure, s->structure_arena}, err);
}

leap_status leap_reparam_make_room(leap_sampling_run *s, leap_error *err)
{
    leap_sampler_settings *settings = &s->record.settings;
    const leap_status st = leap_reparam_find_structure(s, err);
    if (st != LEAP_OK || settings->transform_length == 0)
        return st;
    leap_transform_room room = {0};
    if (leap_job_is_root(s->job))
        room = leap_words_count(&s->reparam.structure, leap_words_room_of(settings));
    if (s->settings.adapt.is_warm_start) {
        room.n_words = leap_max(room.n_words, s->job->warm_start.transform_length);
        room.n_vectors = leap_max(room.n_vectors, s->job->warm_start.n_transform_vectors);
    }
    /* No shard holds more than the first, so none has a lower limit. */
    leap_comm_broadcast(s->job->grid.world, &room, sizeof room, 0);
    settings->transform_length = room.n_words;
    settings->n_transform_vectors = room.n_vectors;
    return LEAP_OK;
}

typedef struct {
    const leap_sampling_run *run;
    leap_arena *arena;
} description;

static void describe(void *context)
{
    const description *d = context;
    leap_words_describe(
        leap_tuned_at(&d->run->record.tuned.first, LEAP_TUNED_TRANSFORM, 0),
        leap_probes_list_parameters(d->run->job->program, d->run->job->info, d->arena),
        "reparameterised: ", leap_messages());
}

void leap_reparam_describe(const leap_sampling_run *s)
{
    description d = {s, leap_arena_create()};
    leap_error ignored; /* without memory, the line is left out */
    if (d.arena && s->record.tuned.first.transform_length > 0)
        leap_arena_run(d.arena, describe, &d, &ignored);
    else if (s->record.settings.transform_length > 0)
        fputs("not reparameterised: warm-up found no gain\n", leap_messages());
    leap_arena_destroy(d.arena);
}
