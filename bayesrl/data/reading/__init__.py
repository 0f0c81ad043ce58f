"""From a lab's files to Trials. `build` runs the steps, so start there.

- The user's settings: `layout`.
- Files to raw rows: `paths`, `formats`, `text`, `rows`.
- Columns to roles: `columns`, `mapping`, `filters`.
- Roles to the trial table: `people`, `choices`, `rewards`, `order`, `covariates`.
- Refusing what would be misread: `choice_guards`, `reward_guards`.
- What every step reads cells with: `reader`, `cells`.
"""
