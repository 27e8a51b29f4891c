#include <sentencepiece_processor.h>
#include <sentencepiece_trainer.h>

#include <cstdio>
#include <locale>
#include <memory>
#include <new>
#include <sstream>
#include <string>
#include <string_view>
#include <unordered_map>

#include "data/tokenizers/sentencepiece/module.h"

struct gm_piece_model {
    sentencepiece::SentencePieceProcessor processor;
};

namespace {

gm_status fail(gm_error *err, gm_status status, const char *text) {
    std::snprintf(err->text, sizeof err->text, "%s", text);
    return status;
}

/* The library starts a message with the place in its source and the condition, in brackets. */
gm_status check(const sentencepiece::util::Status &status, gm_error *err) {
    if (status.ok()) return GM_OK;
    std::string text = status.message();
    size_t bracket = text.rfind("] ");
    return fail(err, GM_E_DATA, text.c_str() + (bracket == std::string::npos ? 0 : bracket + 2));
}

/* No exception may reach C. */
template <typename Work> gm_status guarded(gm_error *err, Work work) {
    try {
        return work();
    } catch (const std::bad_alloc &) {
        return fail(err, GM_E_MEMORY, "out of memory");
    } catch (const std::exception &fault) {
        return fail(err, GM_E_DATA, fault.what());
    }
}

gm_status open_model(const char *bytes, size_t size, gm_piece_model **model, gm_piece_facts *facts, gm_error *err) {
    return guarded(err, [&] {
        auto opened = std::make_unique<gm_piece_model>();
        auto &p = opened->processor;
        GM_TRY(check(p.LoadFromSerializedProto({bytes, size}), err));
        *facts = {p.GetPieceSize(), p.unk_id(), p.bos_id(), p.eos_id(), p.pad_id()};
        *model = opened.release();
        return GM_OK;
    });
}

void close_model(gm_piece_model *model) { delete model; }

const char *piece_of(const gm_piece_model *model, int32_t id, size_t *size) {
    const std::string &piece = model->processor.IdToPiece(id);
    *size = piece.size();
    return piece.data();
}

gm_status encode(const gm_piece_model *model, const char *text, size_t size, gm_take_bytes *take, void *context,
                 gm_error *err) {
    return guarded(err, [&] {
        sentencepiece::ImmutableSentencePieceText result;
        GM_TRY(check(model->processor.Encode({text, size}, result.mutable_proto()), err));
        for (const auto &piece : result.pieces())
            if (!take(context, static_cast<int32_t>(piece.id()), piece.surface().data(), piece.surface().size()))
                throw std::bad_alloc();
        return GM_OK;
    });
}

class line_iterator : public sentencepiece::SentenceIterator {
  public:
    explicit line_iterator(std::string_view lines) : rest(lines), line(first_line()) {}
    bool done() const override { return rest.empty(); }
    void Next() override {
        rest.remove_prefix(line.size() + 1);
        line = first_line();
    }
    const std::string &value() const override { return line; }
    sentencepiece::util::Status status() const override { return {}; }

  private:
    std::string_view first_line() const { return rest.substr(0, rest.find('\n')); }
    std::string_view rest;
    std::string line;
};

std::unordered_map<std::string, std::string> flags_for(const gm_piece_training &training) {
    std::ostringstream coverage;
    coverage.imbue(std::locale::classic());
    coverage << training.character_coverage;
    return {
        {"vocab_size", std::to_string(training.size)},
        {"model_type", training.algorithm},
        {"character_coverage", coverage.str()},
        {"num_threads", "1"}, /* The scores depend on the order of sums. */
        {"hard_vocab_limit", "false"},
        {"max_sentence_length", "65536"},
        {"minloglevel", "3"},
    };
}

gm_status train(const gm_piece_training *training, const char *lines, size_t size, gm_take_bytes *take, void *context,
                gm_error *err) {
    return guarded(err, [&] {
        line_iterator sentences({lines, size});
        std::string model;
        GM_TRY(check(sentencepiece::SentencePieceTrainer::Train(flags_for(*training), &sentences, &model), err));
        if (!take(context, 0, model.data(), model.size())) throw std::bad_alloc();
        return GM_OK;
    });
}

} // namespace

extern "C" __attribute__((visibility("default")))
const gm_piece_library gm_sentencepiece_module = {GM_VERSION, open_model, close_model, piece_of, encode, train};
