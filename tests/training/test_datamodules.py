import pandas as pd
import pytest
from lightning import Trainer
from lightning.pytorch.loggers import CSVLogger

import fer
from fer.synthetic import corpora

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize(
    ("name", "method", "options"),
    [
        ("RaFD", "dct-hinge", {}),
        ("CASME2", "wavelet-softmax", {"clip": "difference"}),
        ("SAMM", "ststnet", {"clip": "flow", "validation": 0}),
        ("SMIC", "dct-softmax", {}),
    ],
)
def test_a_stock_trainer_runs_any_fold(name, method, options, tmp_path):
    small = {"gazes": 1} if name == "RaFD" else {"frames": 6}
    root = getattr(corpora, f"write_{name.lower()}")(tmp_path / "data", subjects=3, **small)
    data = getattr(fer, f"{name}DataModule")(root, fold=1, batch_size=4, **options)
    parts = [data.inner_job.train, data.inner_job.test, data.job.test]
    people = [person for rows in parts for person in set(data.samples.people[rows])]
    assert len(people) == len(set(people)) == len(data.folds) == 3
    assert sum(map(len, parts)) == len(data.samples)

    module, logger = fer.lightning_module(method, data), CSVLogger(tmp_path)
    trainer = Trainer(accelerator="cpu", max_epochs=12, logger=logger, enable_progress_bar=False)
    trainer.fit(module, data)
    (scores,) = trainer.test(module, data, verbose=False)
    assert set(scores) == {"test_loss", "test_accuracy", "test_uf1", "test_uar"}
    assert sum(map(len, trainer.predict(module, data))) == len(data.job.test)
    loss = pd.read_csv(f"{logger.log_dir}/metrics.csv")["train_loss"].dropna()
    assert len(loss) == 12 and loss[-3:].mean() < 0.8 * loss.iloc[0]

    with pytest.raises(fer.UserError, match="trained on test data"):
        fer.evaluate(name.lower(), root, model=trainer.checkpoint_callback.best_model_path)
