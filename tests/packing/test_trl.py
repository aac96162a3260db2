"""trl trains on what `pack` writes. It needs torch, so `make trl` runs this."""

from pathlib import Path

import pytest

import tokenloom
from tests.packing.chat_files import chats_file, completions, exchanges, expected, prompts, written

trl = pytest.importorskip("trl")
datasets = pytest.importorskip("datasets")
transformers = pytest.importorskip("transformers")

EXAMPLE = Path(tokenloom.__file__).with_name("example")


@pytest.fixture
def packed(pack, out, tmp_path):
    def packed(corpus, **options):
        pack(corpus, format="parquet", chat=True, **options)
        return datasets.load_dataset(str(out), split="train", cache_dir=tmp_path / "cache")

    return packed


@pytest.mark.parametrize("row_length", [None, 128])
def test_the_sft_trainer_learns_the_answers(packed, tmp_path, example, row_length):
    pairs = exchanges(60)
    transformers.set_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=example.vocab_size,
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=1,
        num_attention_heads=2,
    )
    trainer = trl.SFTTrainer(
        transformers.LlamaForCausalLM(config),
        trl.SFTConfig(
            tmp_path / "model",
            max_length=None,
            max_steps=8,
            learning_rate=0.02,
            logging_steps=1,
            per_device_train_batch_size=4,
            use_cpu=True,
            bf16=False,
            save_strategy="no",
            report_to="none",
        ),
        train_dataset=packed(chats_file(tmp_path / "a.jsonl", pairs), row_length=row_length),
        processing_class=transformers.AutoTokenizer.from_pretrained(EXAMPLE),
    )
    batches = list(trainer.get_train_dataloader())
    answers = [id for ids, mask in expected(pairs) for id, bit in zip(ids, mask, strict=True) if bit]
    labels = [id for batch in batches for id in batch["labels"].flatten().tolist() if id != -100]
    assert sorted(labels) == sorted(answers)
    if row_length:
        starts = (batch["input_ids"][batch["position_ids"] == 0] for batch in batches)
        assert sum(int((ids == example.token_to_id("<|im_start|>")).sum()) for ids in starts) == len(pairs)
    trainer.train()
    losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
    assert len(losses) == 8 and losses[-1] < losses[0] / 2


def test_the_collator_of_preference_pairs(packed, tmp_path):
    from trl.trainer.dpo_trainer import DataCollatorForPreference

    rows = packed(
        written(tmp_path / "a.jsonl", [{"prompt": "Tea?", "chosen": "Green tea", "rejected": "No"}])
    )
    batch = DataCollatorForPreference(pad_token_id=0)(list(rows))
    assert _masked(batch, "completion_mask") == completions(["Green tea", "No"])
    assert _masked(batch, "attention_mask") == [
        ids for ids, _ in expected([("Tea?", "Green tea"), ("Tea?", "No")])
    ]


def test_the_collator_of_labelled_completions(packed, tmp_path):
    from trl.trainer.kto_trainer import DataCollatorForUnpairedPreference

    labels = {"Green tea": True, "No": False}
    rows = [{"prompt": "Tea?", "completion": text, "label": label} for text, label in labels.items()]
    batch = DataCollatorForUnpairedPreference(pad_token_id=0)(
        list(packed(written(tmp_path / "a.jsonl", rows)))
    )
    assert _masked(batch, "completion_mask") == completions(labels)
    assert _masked(batch, "attention_mask") == [prompts(["Tea?"])[0] + ids for ids in completions(labels)]
    assert batch["label"].tolist() == [True, False]


def _masked(batch, name):
    return [ids[mask == 1].tolist() for ids, mask in zip(batch["input_ids"], batch[name], strict=True)]
