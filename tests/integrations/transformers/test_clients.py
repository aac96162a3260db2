"""Libraries that take a tokenizer do the same with an accelerated one.

These download small models from the Hub, and skip unless the `clients` extra is installed.
"""

import pytest

import tokenloom
from tests.integrations.transformers.originals import TEXTS, assert_same, transformers

torch = pytest.importorskip("torch")
datasets = pytest.importorskip("datasets")
sentence_transformers = pytest.importorskip("sentence_transformers")

BERT = "google-bert/bert-base-uncased"


def both(name):
    try:
        original = transformers.AutoTokenizer.from_pretrained(name)
    except OSError:
        pytest.skip(f"the Hub does not serve {name} here")
    return original, tokenloom.accelerate(original)


@pytest.mark.parametrize("strategy", ["none", "simple", "first", "average"])
def test_a_ner_pipeline(strategy):
    name = "dslim/bert-base-NER"
    pair, model = both(name), transformers.AutoModelForTokenClassification.from_pretrained(name)
    texts = ["Wolfgang Schäuble drank tea in Kraków with Ada Lovelace of Acme Corp.", "Tea in Paris. " * 12]
    options = {"aggregation_strategy": strategy, "batch_size": 2}
    expected, actual = (transformers.pipeline("ner", model, tokenizer=tok, **options)(texts) for tok in pair)
    assert actual == expected
    assert any(entity["word"] == "Paris" for entity in actual[1])


def test_generate_with_a_streamer_and_stop_strings():
    name = "distilbert/distilgpt2"
    pair, model = both(name), transformers.AutoModelForCausalLM.from_pretrained(name)

    def streamed(tokenizer):
        streamer = transformers.TextIteratorStreamer(tokenizer, skip_prompt=True)
        prompt = tokenizer("One, two, three, four,", return_tensors="pt")
        model.generate(
            **prompt, tokenizer=tokenizer, streamer=streamer, stop_strings=["ven"], max_new_tokens=30
        )
        return list(streamer)

    expected, actual = map(streamed, pair)
    assert actual == expected
    assert "".join(actual).endswith("seven")


def test_tensors_of_torch():
    for texts in (TEXTS, TEXTS[0], ""):
        options = {"return_offsets_mapping": True, "return_length": True, "add_special_tokens": bool(texts)}
        assert_same(both(BERT), texts, padding=True, return_tensors="pt", **options)


@pytest.mark.parametrize("kind", ["DataCollatorWithPadding", "DataCollatorForLanguageModeling"])
def test_a_collator_in_a_loaders_worker(kind):
    def collated(tokenizer):
        rows = [tokenizer(text, return_special_tokens_mask=True) for text in TEXTS]
        collator = getattr(transformers, kind)(tokenizer, pad_to_multiple_of=8)
        torch.manual_seed(0)
        loader = torch.utils.data.DataLoader(rows, 3, collate_fn=collator, num_workers=1)
        return [{key: tensor.tolist() for key, tensor in batch.items()} for batch in loader]

    expected, actual = map(collated, both(BERT))
    assert actual == expected


def test_datasets_map_with_two_processes_and_its_cache(tmp_path):
    datasets.Dataset.from_dict({"text": TEXTS * 200}).save_to_disk(tmp_path)

    def mapped(tokenizer):
        def encode(batch):
            return tokenizer(batch["text"], truncation=True, max_length=12, return_offsets_mapping=True)

        return datasets.load_from_disk(tmp_path).map(encode, batched=True, num_proc=2)

    original, accelerated = both(BERT)
    accelerated(TEXTS * 2000, padding=True)
    first = mapped(accelerated)
    assert first.to_dict() == mapped(original).to_dict()
    assert mapped(both(BERT)[1]).cache_files == first.cache_files
    accelerated.add_tokens(["served at"])
    assert mapped(accelerated).to_dict() != first.to_dict()


def test_sentence_transformers(tmp_path):
    name = "sentence-transformers/all-MiniLM-L6-v2"
    both(name)
    model = sentence_transformers.SentenceTransformer(name)
    texts = [*TEXTS, "tea " * 400]
    expected = model.encode(texts)
    model[0].processor = accelerated = tokenloom.accelerate(model.tokenizer)
    assert model.tokenizer is accelerated
    assert (model.encode(texts) == expected).all()
    model.save(str(tmp_path))
    assert (sentence_transformers.SentenceTransformer(str(tmp_path)).encode(texts) == expected).all()
