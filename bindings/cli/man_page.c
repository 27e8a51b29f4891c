#include "bindings/cli/man_page.h"

#include <string.h>

#include "bindings/cli/console.h"
#include "bindings/cli/foreign.h"
#include "core/base/json.h"
#include "core/base/version.h"

static const char head[] =
    ".nh\n.ad l\n"
    ".SH NAME\ngimlet \\- train and run models that Lua experiment files describe\n"
    ".SH SYNOPSIS\n.B gimlet\n.I COMMAND\n.RI [ ARGUMENT ...]\n.br\n.B gimlet \\-\\-version\n"
    ".SH DESCRIPTION\n"
    "A CONFIG is an experiment file, in Lua or Gin. One that is not in the working folder is looked for among the\n"
    "installed configs, so \\fBgimlet train fashion_mnist.lua\\fR works anywhere.\n"
    "NAME=VALUE overrides a macro or a parameter.\n"
    "Results go to standard output; progress and messages go to standard error.\n";

static const char tail[] =
    ".SH EXIT STATUS\n"
    ".TP\n.B 0\nDone.\n"
    ".TP\n.B 1\nA failure, such as bad data, a full disk or a run that diverged.\n"
    ".TP\n.B 2\nA bad command line or config.\n"
    ".TP\n.B 128+N\nStopped by signal N, once saved.\n"
    ".SH ENVIRONMENT\n"
    ".TP\n.B GIMLET_PATH\nMore folders in which to look for experiment files and modules, with colons between them.\n"
    ".TP\n.B GIMLET_ISA\nThe CPU kernels, in place of the widest that the processor has: avx2 or portable.\n"
    ".TP\n.B NO_COLOR\nTurns colour off.\n"
    ".SH FILES\n"
    ".TP\n.I PREFIX/share/gimlet/configs\nThe installed configs, for the program PREFIX/bin/gimlet.\n"
    ".TP\n.I PREFIX/share/doc/gimlet\nThe whole manual, which starts at README.md.\n";

static void add_escaped(gm_text *page, const char *text, size_t size) {
    gm_text_add(page, "\\&"); /* A line that began with a dot would be a request. */
    for (const char *c = text; c < text + size; c++) {
        switch (*c) {
        case '\\': gm_text_add(page, "\\e"); break;
        case '-': gm_text_add(page, "\\-"); break;
        case '\'': gm_text_add(page, "\\(aq"); break;
        case '`': gm_text_add(page, "\\(ga"); break;
        default: gm_text_append(page, c, 1);
        }
    }
    gm_text_add(page, "\n");
}

/* An indented line is a row of a table, and stays as it is. The others are filled. */
static void add_lines(gm_text *page, const char *text) {
    while (*text) {
        size_t size = strcspn(text, "\n");
        bool is_row = *text == ' ';
        if (is_row) gm_text_add(page, ".nf\n");
        add_escaped(page, text, size);
        if (is_row) gm_text_add(page, ".fi\n");
        text += size + (text[size] == '\n');
    }
}

static void add_flags(gm_text *page, const gm_flag *flags) {
    for (const gm_flag *flag = flags; flag && flag->name; flag++) {
        gm_label letter = flag->letter ? gm_format("-%c, ", flag->letter) : (gm_label){{0}};
        gm_label value = flag->value ? gm_format(" %s", flag->value) : (gm_label){{0}};
        gm_text_add(page, ".TP\n.B\n");
        add_lines(page, gm_format("%s--%s%s", letter.text, flag->name, value.text).text);
        add_lines(page, flag->doc);
    }
}

static void add_command(gm_text *page, const gm_command *command) {
    gm_text_add(page, ".SS %s\n.B gimlet %s\n", command->name, command->name);
    add_lines(page, command->usage);
    gm_text_add(page, ".PP\n");
    add_lines(page, command->doc);
    if (command->details) add_lines(page, command->details);
    add_flags(page, command->flags);
}

int gm_print_man_page(const gm_arguments *args) {
    gm_text page = {0};
    gm_text_add(&page, ".TH GIMLET 1 \"\" \"gimlet %s\" \"User Commands\"\n%s.SH COMMANDS\n", gm_version(), head);
    for (const gm_command *const *command = gm_commands; *command; command++) add_command(&page, *command);
    gm_text_add(&page, ".SH COMMON FLAGS\nEvery command takes these.\n");
    add_flags(&page, gm_common_flags);
    gm_text_add(&page, ".SH FLAGS OF OTHER TOOLS\nThe commands that take NAME=VALUE also take these.\n");
    add_flags(&page, gm_foreign_flags);
    gm_text_add(&page, "%s", tail);
    if (!args->json || page.failed) return gm_print_text(args, &page);
    json_t *document = json_pack("{so}", "man_page", gm_json_string(gm_text_get(&page)));
    gm_text_free(&page);
    return gm_print_json(args, document);
}
