"""Tunes a Transformers Trainer. A tiny BERT learns a made-up task, so nothing is downloaded.

python examples/transformers_trainer.py [TRIALS]
"""

import sys

import torch
from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments

import ans_tune


def train(trial):
    tokens = torch.randint(20, (128, 6), generator=torch.Generator().manual_seed(0))
    rows = [{"input_ids": row, "labels": int(row[0] >= 10)} for row in tokens]
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    arguments = TrainingArguments(
        trial.folder,
        learning_rate=trial.params["lr"],
        num_train_epochs=4,
        per_device_train_batch_size=16,
        eval_strategy="epoch",
        save_strategy="no",
        seed=trial.seed,
    )
    model = BertForSequenceClassification(BertConfig(vocab_size=20, **sizes))
    callbacks = [ans_tune.TransformersCallback(trial)]
    Trainer(model, arguments, train_dataset=rows[32:], eval_dataset=rows[:32], callbacks=callbacks).train()


if __name__ == "__main__":
    space = {"lr": {"low": 1e-3, "high": 3e-2, "log": True}}
    study = {
        "name": "bert",
        "function": train,
        "objectives": {"eval_loss": "minimize"},
        "epochs": 4,
        "space": space,
    }
    print(ans_tune.run(study, trials=int(sys.argv[1]) if sys.argv[1:] else 10).best)
