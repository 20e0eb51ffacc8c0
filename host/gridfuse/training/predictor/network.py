"""Two small RNNs, over the history and over each lane sequence, feed heads that score it and give its end states."""

import torch
from torch import Tensor, nn

HISTORY_WIDTH, LANE_WIDTH, WIDTH, DROPOUT = 16, 8, 64, 0.1
ALONG_SCALES = (0.5, 1.0, 4.0, 2.5)


class Network(nn.Module):
    def __init__(self, example: dict[str, Tensor]) -> None:
        super().__init__()
        self.history = nn.GRU(example["history"].shape[-1], HISTORY_WIDTH, batch_first=True)
        self.lanes = nn.GRU(example["lanes"].shape[-1], LANE_WIDTH, batch_first=True)
        self.of_vehicle = nn.Linear(HISTORY_WIDTH + example["surroundings"].shape[-1], 2 * WIDTH)
        self.of_sequence = nn.Linear(LANE_WIDTH + example["ahead"].shape[-1], 2 * WIDTH)
        self.steering, self.pace = (
            nn.Sequential(nn.SiLU(), nn.Dropout(DROPOUT), nn.Linear(WIDTH, WIDTH), nn.SiLU(), nn.Linear(WIDTH, 4))
            for _ in range(2)
        )

    def forward(
        self, history: Tensor, surroundings: Tensor, lanes: Tensor, ahead: Tensor, vehicle: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Each sequence's logit, its values for ALONG, and those for ACROSS but the present offset."""
        of_vehicle = self.of_vehicle(torch.cat([self.history(history)[1][0], surroundings], dim=1))
        joint = of_vehicle[vehicle] + self.of_sequence(torch.cat([self.lanes(lanes)[1][0], ahead], dim=1))
        steering = self.steering(joint[:, :WIDTH])
        return 3 * steering[:, 0], self.pace(joint[:, WIDTH:]) * torch.tensor(ALONG_SCALES), steering[:, 1:]
