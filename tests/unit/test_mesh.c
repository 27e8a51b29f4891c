/* Devices, meshes, chunks and rules. A test that names T5X or HAP expects what that system gives. */
#include <string.h>

#include "bindings/lua/experiment.h"
#include "core/base/random.h"
#include "core/parallel/local_mesh.h"
#include "core/parallel/mesh_config.h"
#include "core/parallel/rules.h"
#include "core/train/train.h"
#include "tests/support/testing.h"

enum { DATA = GM_MESH_DATA, MODEL = GM_MESH_MODEL, WHOLE = GM_NO_MESH_AXIS };

static gm_pool pool;
static gm_error err, heard;

#define assert_ints(got, ...) assert_memory_equal(got, ((int[]){__VA_ARGS__}), sizeof((int[]){__VA_ARGS__}))
#define assert_range(got, begin, end)                                                                                  \
    assert_memory_equal((gm_range[]){got}, ((gm_range[]){{begin, (end) - (begin)}}), sizeof(gm_range))

static void hear(void *context, gm_severity severity, const char *text) {
    (void)context;
    gm_error_set(&heard, "%s: %s", severity == GM_WARNING ? "warning" : "note", text);
}

static gm_status try_mesh(const char *statements, gm_topology topology, int rank, gm_mesh **mesh) {
    const char *text = gm_pool_format(&pool,
                                      "train.model = classifier { body = mlp { hidden = { 2 } } } train.steps = 1 "
                                      "train.data = synthetic { shape = { 2 } } | batch { size = 2 }\n%s",
                                      statements);
    gm_experiment *experiment;
    gm_text problems = {0};
    gm_status status =
        gm_experiment_load(&(gm_experiment_request){.text = text, .text_name = "a.lua"}, &experiment, &problems);
    gm_error_set(&err, "%s", gm_text_get(&problems));
    gm_text_free(&problems);
    GM_TRY(status);
    heard.text[0] = '\0';
    const gm_train *train = gm_experiment_train(experiment)->self;
    status = gm_make_mesh_on(&pool, train->mesh, &topology, rank, &(gm_listener){.hear = hear}, mesh, &err);
    gm_experiment_free(experiment);
    return status;
}

static gm_mesh *mesh_of(const char *statements, gm_topology topology) {
    gm_mesh *mesh = NULL;
    assert_ok(try_mesh(statements, topology, 0, &mesh), &err);
    return mesh;
}

static const char *refusal(const char *statements, gm_topology topology) {
    gm_mesh *mesh;
    assert_int_equal(try_mesh(statements, topology, 0, &mesh), GM_E_CONFIG);
    return err.text;
}

static gm_topology grid(int x, int y, int z, int cores) {
    gm_topology topology;
    assert_ok(gm_topology_of_grid(&pool, (gm_coords){{x, y, z, cores}}, &topology, &err), &err);
    return topology;
}

/* One digit for each rank: its host. */
static gm_topology placed(const char *digits) {
    int ranks = (int)strlen(digits), *hosts = GM_NEW(&pool, int, (size_t)ranks);
    for (int rank = 0; rank < ranks; rank++) hosts[rank] = digits[rank] - '0';
    gm_topology topology;
    assert_ok(gm_topology_of_hosts(&pool, ranks, hosts, &topology, &err), &err);
    return topology;
}

static gm_local_mesh local_mesh(const gm_mesh *mesh, gm_topology topology, int host) {
    gm_local_mesh local;
    assert_true(gm_find_local_mesh(mesh, topology.hosts, host, &local));
    return local;
}

static void test_bounds_and_coordinates_as_in_t5x(void **state) {
    (void)state;
    gm_topology cube = grid(4, 4, 4, 2);
    assert_ints(cube.coords[cube.ranks - 1].at, 3, 3, 3, 1);
    assert_ints(cube.bounds.at, 4, 4, 4, 2);
    assert_ints(cube.coords[1 + 2 * (1 + 4 * (0 + 4 * 1))].at, 1, 0, 1, 1);
    assert_ints(placed("0000").bounds.at, 1, 4);
    assert_ints(placed("0000000011111111").coords[9].at, 1, 1);
    gm_topology pod = grid(4, 4, 1, 2);
    for (int rank = 0; rank < pod.ranks; rank++) {
        const int *at = pod.coords[rank].at;
        assert_int_equal(rank, at[3] + 2 * at[0] + 8 * at[1]);
        assert_int_equal(pod.hosts[rank], at[0] / 2 + 2 * (at[1] / 2));
    }
    assert_int_equal(gm_topology_of_grid(&pool, (gm_coords){{3, 4, 1, 2}}, &pod, &err), GM_E_CONFIG);
    assert_int_equal(gm_topology_of_grid(&pool, (gm_coords){{4096, 4096, 4096, 2}}, &pod, &err), GM_E_CONFIG);
}

static const char *submesh_for(gm_topology topology, int partitions) {
    gm_coords submesh;
    if (gm_default_submesh(&topology, partitions, &submesh, &err) != GM_OK) return err.text;
    return gm_pool_string(&pool, gm_show_coords(submesh, topology.dims).text);
}

static void test_default_submeshes_as_in_t5x(void **state) {
    (void)state;
    static const struct {
        int x, z, cores, partitions;
        const char *submesh;
    } cases[] = {
        {4, 1, 2, 1, "1x1x1x1"},  {4, 1, 2, 2, "1x1x1x2"},  {4, 1, 2, 4, "2x1x1x2"},  {4, 1, 2, 8, "2x2x1x2"},
        {4, 1, 2, 16, "4x2x1x2"}, {4, 4, 1, 1, "1x1x1x1"},  {4, 4, 1, 2, "1x2x1x1"},  {4, 4, 1, 4, "4x1x1x1"},
        {2, 4, 1, 4, "2x2x1x1"},  {4, 8, 1, 8, "1x1x8x1"},  {4, 4, 1, 8, "4x2x1x1"},  {8, 16, 1, 16, "1x1x16x1"},
        {8, 8, 1, 16, "8x2x1x1"}, {4, 8, 1, 16, "4x4x1x1"}, {2, 4, 1, 16, "2x2x4x1"},
    };
    for (size_t i = 0; i < GM_COUNT(cases); i++)
        assert_string_equal(submesh_for(grid(cases[i].x, 4, cases[i].z, cases[i].cores), cases[i].partitions),
                            cases[i].submesh);
    assert_contains(submesh_for(grid(4, 4, 1, 2), 32), "give mesh.submesh");
}

static void test_the_pod_as_in_t5x(void **state) {
    (void)state;
    gm_topology pod = grid(4, 4, 1, 2);
    gm_mesh *mesh = mesh_of("mesh.model = 4", pod);
    assert_string_equal(gm_mesh_axis_names[DATA], "data");
    assert_string_equal(gm_mesh_axis_names[MODEL], "model");
    assert_ints(mesh->sizes, 8, 4);
    static const int starts[] = {0, 8, 16, 24, 4, 12, 20, 28}, hosts[] = {0, 0, 2, 2, 1, 1, 3, 3};
    for (int place = 0; place < 32; place++) {
        assert_int_equal(mesh->ranks[place], starts[place / 4] + place % 4);
        assert_int_equal(pod.hosts[mesh->ranks[place]], hosts[place / 4]);
    }
    static const gm_coords of_host_0[] = {{{0, 0, 0, 0}}, {{0, 0, 0, 1}}, {{1, 0, 0, 0}}, {{1, 0, 0, 1}},
                                          {{0, 1, 0, 0}}, {{0, 1, 0, 1}}, {{1, 1, 0, 0}}, {{1, 1, 0, 1}}};
    for (int place = 0; place < 8; place++)
        assert_memory_equal(&pod.coords[mesh->ranks[place]], &of_host_0[place], sizeof(gm_coords));
    assert_ok(try_mesh("mesh.model = 4", pod, 14, &mesh), &err);
    assert_ints(mesh->at, 5, 2);
}

static void test_chunks_of_the_pod_as_in_t5x(void **state) {
    (void)state;
    gm_topology pod = grid(4, 4, 1, 2);
    const gm_mesh *mesh = mesh_of("mesh.model = 4", pod);
    for (int host = 0; host < 4; host++) {
        int64_t k = (int[]){0, 2, 1, 3}[host];
        gm_local_mesh local = local_mesh(mesh, pod, host);
        assert_ints(local.sizes, 2, 4);
        assert_ints(local.chunks, 4, 1);
        assert_ints(local.chunk_ids, (int)k, 0);
        assert_range(gm_local_slice(&local, GM_MESH_DATA, 128), 32 * k, 32 * k + 32);
        assert_range(gm_local_slice(&local, GM_MESH_MODEL, 16), 0, 16);
        assert_range(gm_local_slice(&local, GM_NO_MESH_AXIS, 128), 0, 128);
        assert_int_equal(gm_replica_id(&local, (int[]){DATA, MODEL}, 2), 0);
        assert_int_equal(gm_replica_id(&local, (int[]){WHOLE, MODEL}, 2), k);
        gm_data_layout layout = gm_data_layout_of(&local, 64);
        assert_true(layout.shards == 4 && layout.shard_id == k && layout.is_first);
        assert_range(layout.examples, 16 * k, 16 * k + 16);
    }
}

static void test_hosts_that_share_a_copy_read_the_same_examples(void **state) {
    (void)state;
    gm_topology hosts = placed("00112233");
    const gm_mesh *mesh = mesh_of("mesh.model = 4 mesh.shares = { 3, 1 }", hosts);
    const gm_mesh *unsplit = mesh_of("mesh.rules = custom_rules { list = { 'mlp=data' } }", hosts);
    for (int host = 0; host < 4; host++) {
        gm_local_mesh local = local_mesh(mesh, hosts, host);
        gm_data_layout layout = gm_data_layout_of(&local, 8);
        assert_true(layout.shards == 2 && layout.shard_id == host / 2 && layout.is_first == (host % 2 == 0));
        assert_range(layout.examples, host < 2 ? 0 : 6, host < 2 ? 6 : 8);
        assert_int_equal(gm_replica_id(&local, NULL, 0), host);
        local = local_mesh(unsplit, hosts, host);
        layout = gm_data_layout_of(&local, 8);
        assert_true(layout.shards == 1 && layout.shard_id == 0 && layout.is_first == (host == 0));
        assert_range(layout.examples, 0, 8);
    }
}

static void test_a_copy_of_the_model_stays_on_as_few_hosts_as_it_can(void **state) {
    (void)state;
    assert_ints(mesh_of("", placed("0000"))->sizes, 4, 1);
    assert_ints(mesh_of("mesh.model = 2", placed("00001111"))->ranks, 0, 1, 2, 3, 4, 5, 6, 7);
    assert_ints(mesh_of("mesh.model = 2", placed("01010101"))->ranks, 0, 2, 4, 6, 1, 3, 5, 7);
    assert_ints(mesh_of("mesh.model = 4", placed("01230123"))->ranks, 0, 4, 1, 5, 2, 6, 3, 7);
    assert_ints(mesh_of("mesh.submesh = { 2, 1 }", placed("0011"))->ranks, 0, 2, 1, 3);
    gm_topology unequal = placed("010001");
    gm_mesh *mesh = mesh_of("mesh.model = 2", unequal);
    assert_ints(mesh->ranks, 0, 2, 3, 4, 1, 5);
    assert_false(gm_find_local_mesh(mesh, unequal.hosts, 0, &(gm_local_mesh){0}));
}

static void test_blocks_that_span_a_grid_change_the_order_of_its_axes(void **state) {
    (void)state;
    /* Rank = x + 2 y + 4 z. Rows count z, then y; and z, then x. */
    assert_ints(mesh_of("mesh.submesh = { 2, 1, 1, 1 }", grid(2, 2, 2, 1))->ranks, 0, 1, 2, 3, 4, 5, 6, 7);
    assert_ints(mesh_of("mesh.submesh = { 1, 2, 1, 1 }", grid(2, 2, 2, 1))->ranks, 0, 2, 1, 3, 4, 6, 5, 7);
    /* Columns count z, then y; and z, then x. */
    assert_ints(mesh_of("mesh.submesh = { 1, 2, 2, 1 }", grid(2, 2, 2, 1))->ranks, 0, 2, 4, 6, 1, 3, 5, 7);
    assert_ints(mesh_of("mesh.submesh = { 2, 1, 2, 1 }", grid(2, 2, 2, 1))->ranks, 0, 1, 4, 5, 2, 3, 6, 7);
    assert_ints(mesh_of("", grid(2, 2, 2, 1))->ranks, 0, 2, 1, 3, 4, 6, 5, 7);
    assert_ints(mesh_of("mesh.tile_by_host = false", grid(2, 2, 2, 1))->ranks, 0, 4, 2, 6, 1, 5, 3, 7);
    assert_contains(refusal("mesh.submesh = { 2, 1, 1, 1 }", grid(2, 2, 1, 2)), "must take all 2 cores");
}

static void test_meshes_that_do_not_fit_blame_their_field(void **state) {
    (void)state;
    assert_string_equal(refusal("mesh.model = 2", placed("000")),
                        "a.lua:2: train.mesh.model: 2 does not divide the 3 ranks");
    assert_contains(refusal("mesh.model = 2", placed("000111")), "model: 2 neither divides the 3 ranks of a host");
    assert_contains(refusal("mesh.model = 3", placed("001122")), "model: 3 neither divides the 2 ranks of a host");
    assert_contains(refusal("mesh.submesh = { 1, 3 }", placed("0011")), "submesh: blocks of 1x3 do not fill the 2x2");
    assert_contains(refusal("mesh.submesh = { 3, 1, 1, 2 }", grid(6, 2, 1, 2)), "cut across the hosts");
    assert_contains(refusal("mesh.submesh = { 1, 1, 1, 2 }", placed("00")), "submesh: it has 4 numbers");
    assert_contains(refusal("mesh.submesh = { 2 }", placed("00")), "submesh: it should be");
    assert_contains(refusal("mesh.shares = { 1, 2 }", placed("000")), "shares: it needs one weight for each of the 3");
    assert_contains(refusal("mesh.shares = { 1, 0 }", placed("00")), "shares");
    assert_contains(refusal("mesh.shares = { 1, 2 } mesh.rules = custom_rules { list = {} }", placed("00")),
                    "shares: the rules do not split the batch");
}

static void test_settings_without_effect_are_told(void **state) {
    (void)state;
    assert_ints(mesh_of("mesh.model = 4 mesh.submesh = { 1, 2 }", placed("0000"))->sizes, 2, 2);
    assert_contains(heard.text, "warning: mesh.submesh wins");
    assert_null(mesh_of("mesh.model = 2 mesh.shares = { 1, 2 }", placed("0")));
    assert_contains(heard.text, "note: there is one rank");
    assert_null(mesh_of("", placed("0")));
    assert_string_equal(heard.text, "");
}

static gm_rules rules_of(const char *component) {
    return mesh_of(gm_format("mesh.rules = %s", component).text, placed("00"))->rules;
}

static gm_rules standard(int activation_dims, int parameter_dims, const char *additional) {
    return rules_of(gm_format("standard_rules { activation_dims = %d, parameter_dims = %d, additional = { %s } }",
                              activation_dims, parameter_dims, additional)
                        .text);
}

static const char *listed(gm_rules rules) {
    const char *text = "";
    for (size_t i = 0; i < rules.count; i++)
        text = gm_pool_format(&pool, "%s%s ", text, gm_show_rule(rules.items[i]).text);
    return text;
}

/* "embed mlp" gives "-,model". */
static const char *resolved(gm_rules rules, const char *names) {
    gm_ruling rulings[4];
    int count = 0;
    for (char *rest = gm_pool_string(&pool, names); rest;) rulings[count++] = (gm_ruling){.name = strsep(&rest, " ")};
    gm_apply_rules(rules, rulings, count);
    const char *text = "";
    for (int i = 0; i < count; i++)
        text = gm_pool_format(&pool, "%s%s%s", text, i ? "," : "",
                              rulings[i].axis == GM_NO_MESH_AXIS ? "-" : gm_mesh_axis_names[rulings[i].axis]);
    return text;
}

static void test_rules_are_walked_in_order_as_in_t5x(void **state) {
    (void)state;
    gm_rules rules =
        rules_of("custom_rules { list = { 'head=model', 'embed=model', ' embed = data', 'vocab=model' } }");
    assert_string_equal(resolved(rules, "embed head"), "data,model");
    assert_string_equal(resolved(rules, "vocab embed"), "-,model");
    assert_string_equal(resolved(rules, "other"), "-");
    gm_rule final[] = {{"embed", GM_NO_MESH_AXIS}, {"embed", GM_MESH_DATA}};
    assert_string_equal(resolved((gm_rules){final, 2}, "embed"), "-");
    assert_string_equal(resolved(standard(1, 1, "'mlp=data'"), "mlp"), "model");
    assert_string_equal(resolved(standard(1, 1, "'mlp=data'"), "mlp vocab"), "data,model");
}

#define FIRST "batch=data vocab=model "
#define MIDDLE "mlp=model heads=model kv=none joined_kv=model "
#define TABLES "table_rows=data table_columns=model "
#define LAST "relpos_buckets=none abspos_buckets=none length=none layers=none stack=none mlp_activations=none " TABLES

static void test_the_standard_rules_as_in_t5x(void **state) {
    (void)state;
    static const struct {
        int activation_dims, parameter_dims;
        size_t count;
        const char *rules, *activation, *kernel, *table, *vector;
    } sets[] = {
        {1, 1, 15, FIRST "embed=none " MIDDLE LAST, "data,-,-", "-,model", "model,-", "-"},
        {2, 1, 15, FIRST MIDDLE "embed=model " LAST, "data,-,model", "-,model", "model,-", "model"},
        {1, 2, 15, FIRST MIDDLE "embed=data " LAST, "data,-,-", "data,model", "model,data", "data"},
        {2, 2, 16, FIRST MIDDLE "embed=model embed=data " LAST, "data,-,model", "data,model", "model,data", "model"},
    };
    for (size_t i = 0; i < GM_COUNT(sets); i++) {
        gm_rules rules = standard(sets[i].activation_dims, sets[i].parameter_dims, "");
        assert_int_equal(rules.count, sets[i].count);
        assert_string_equal(listed(rules), sets[i].rules);
        assert_string_equal(resolved(rules, "batch length embed"), sets[i].activation);
        assert_string_equal(resolved(rules, "embed mlp"), sets[i].kernel);
        assert_string_equal(resolved(rules, "vocab embed"), sets[i].table);
        assert_string_equal(resolved(rules, "embed"), sets[i].vector);
        rules = standard(sets[i].activation_dims, sets[i].parameter_dims,
                         "'my-new-axis=data', 'another-axis=none', 'another-one=model'");
        assert_string_equal(
            listed(rules),
            gm_pool_format(&pool, "%smy-new-axis=data another-axis=none another-one=model ", sets[i].rules));
    }
}

static void test_bad_rules_are_refused(void **state) {
    (void)state;
    assert_contains(refusal("standard_rules.activation_dims = 3", placed("0")), "activation_dims");
    assert_contains(refusal("standard_rules.parameter_dims = 0", placed("0")), "parameter_dims");
    static const char *const malformed[] = {"", "x", "x=", "=data", "x=date", "x=data=model"};
    for (size_t i = 0; i < GM_COUNT(malformed); i++)
        assert_contains(refusal(gm_format("standard_rules.additional = { '%s' }", malformed[i]).text, placed("0")),
                        "then \"=\", then none, data or model");
    assert_contains(refusal("standard_rules.additional = { 'length=model' }", placed("0")),
                    "additional: \"length=model\" can never apply, as \"length=none\" comes before it");
}

static const char *shared_out(int64_t length, int count, const double *shares) {
    int64_t edges[8];
    gm_share_out(length, count, shares, edges);
    assert_true(edges[0] == 0 && edges[count] == length);
    const char *text = "";
    for (int i = 0; i < count; i++) text = gm_pool_format(&pool, "%s%ld ", text, (long)(edges[i + 1] - edges[i]));
    return text;
}

static void test_shares_are_rounded_as_in_hap(void **state) {
    (void)state;
    const double thirds[] = {1.0 / 3, 1.0 / 3, 1.0 / 3};
    assert_string_equal(shared_out(10, 3, thirds), "3 3 4 ");
    for (int64_t length = 0; length < 100; length++)
        assert_string_equal(shared_out(length, 3, thirds), shared_out(length, 3, NULL));
    assert_string_equal(shared_out(10, 3, (double[]){0.26, 0.55, 0.19}), "3 5 2 ");
    assert_string_equal(shared_out(4, 3, (double[]){0.98, 0.01, 0.01}), "2 1 1 ");
    gm_mesh *mesh;
    assert_ok(try_mesh("mesh.model = 2 mesh.shares = { 1, 3 }", placed("0000"), 3, &mesh), &err);
    assert_range(gm_own_examples(mesh, 8), 2, 8);
    assert_range(gm_own_examples(mesh, 1), 0, 1);
    assert_range(gm_own_examples(NULL, 8), 0, 8);
}

/* The rule as it is stated: one thing at a time. */
static void share_one_by_one(int64_t length, int count, const double *shares, int64_t *counts) {
    int64_t left = length;
    for (int i = 0; i < count; i++) left -= counts[i] = (int64_t)(shares[i] * (double)length);
    for (; left > 0; left--) {
        int neediest = 0;
        double most = -1;
        for (int i = 0; i < count; i++) {
            double shortfall = shares[i] * (double)length - (double)counts[i];
            if (shortfall >= most) neediest = i, most = shortfall;
        }
        counts[neediest]++;
    }
    for (int i = 0; i < count && length >= count; i++) {
        int richest = 0;
        for (int other = 0; other < count; other++) richest = counts[other] > counts[richest] ? other : richest;
        if (!counts[i]) counts[richest]--, counts[i]++;
    }
}

static void test_many_shares_are_rounded_as_one_by_one(void **state) {
    (void)state;
    enum { MOST = 60 };
    for (gm_key trial = 0; trial < 3000; trial++) {
        gm_key key = gm_key_with(0, trial);
        int count = 1 + (int)(trial % MOST);
        int64_t length = gm_random_bits(key, MOST) % (4 * (uint32_t)count), edges[MOST + 1], expected[MOST];
        double shares[MOST], total = 0;
        for (int i = 0; i < count; i++) total += shares[i] = 1 << gm_random_bits(key, (uint32_t)i) % (1 + trial % 7);
        for (int i = 0; i < count; i++) shares[i] /= total;
        gm_share_out(length, count, shares, edges);
        share_one_by_one(length, count, shares, expected);
        for (int i = 0; i < count; i++) assert_int_equal(edges[i + 1] - edges[i], expected[i]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_bounds_and_coordinates_as_in_t5x),
        cmocka_unit_test(test_default_submeshes_as_in_t5x),
        cmocka_unit_test(test_the_pod_as_in_t5x),
        cmocka_unit_test(test_chunks_of_the_pod_as_in_t5x),
        cmocka_unit_test(test_hosts_that_share_a_copy_read_the_same_examples),
        cmocka_unit_test(test_a_copy_of_the_model_stays_on_as_few_hosts_as_it_can),
        cmocka_unit_test(test_blocks_that_span_a_grid_change_the_order_of_its_axes),
        cmocka_unit_test(test_meshes_that_do_not_fit_blame_their_field),
        cmocka_unit_test(test_settings_without_effect_are_told),
        cmocka_unit_test(test_rules_are_walked_in_order_as_in_t5x),
        cmocka_unit_test(test_the_standard_rules_as_in_t5x),
        cmocka_unit_test(test_bad_rules_are_refused),
        cmocka_unit_test(test_shares_are_rounded_as_in_hap),
        cmocka_unit_test(test_many_shares_are_rounded_as_one_by_one),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    gm_pool_free(&pool);
    return failures;
}
